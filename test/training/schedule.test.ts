import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import type { Training } from '../../src/config/common.ts';
import { learningRate, totalSteps } from '../../src/training/schedule.ts';

function rates(total: number, warmup_steps: number, schedule: Training['schedule'] = 'linear'): number[] {
  return range(total).map((step) =>
    learningRate({ learning_rate: 8, warmup_steps, schedule } as Training, step, total),
  );
}

test('the rate rises, then falls or stays', () => {
  expect(rates(6, 2)).toEqual([0, 4, 8, 6, 4, 2]);
  expect(rates(6, 0.4)).toEqual(rates(6, 2));
  expect(rates(4, 2, 'constant')).toEqual([0, 4, 8, 8]);
  expect(rates(2, 0)).toEqual([8, 4]);
});

test('whatever the warm-up, only the first step may have no rate, and none exceeds the peak', async () => {
  const property = fc.property(fc.integer({ min: 1, max: 60 }), fc.nat(80), (total, warmup) => {
    const all = rates(total, warmup);
    expect(all.slice(1).every((rate) => rate > 0 && rate <= 8)).toBe(true);
    expect(all.indexOf(Math.max(...all))).toBe(Math.min(warmup, total - 1));
  });
  await fc.assert(property, { seed: 1 });
});

test('part of an epoch rounds up', () => {
  expect(
    [{ epochs: 1.5 }, { epochs: 0 }, { steps: 0 }, { steps: 4 }].map((length) => totalSteps(length as Training, 7)),
  ).toEqual([11, 0, 0, 4]);
});
