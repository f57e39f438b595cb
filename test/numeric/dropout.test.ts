import { beforeAll, expect, test } from 'vitest';
import { mean } from '../../src/collections.ts';
import { seededDropout } from '../../src/engine/dropout.ts';
import { sumSquares } from '../../src/engine/ops.ts';
import { fromSeed, ones, ParameterSet } from '../../src/engine/parameters.ts';
import { filled, read } from '../../src/engine/tensors.ts';
import { expectClose, lossAndGradients, startTestEngine } from '../support/numeric.ts';

beforeAll(startTestEngine);

const SHAPE = [300, 200];
const nextMask = async (dropout) => [...(await read(() => dropout(filled(SHAPE, 1), 0.1)))];

test('drops the given share, and scales the rest to keep the mean', async () => {
  const mask = await nextMask(seededDropout(1, 0));
  expect(new Set(mask)).toEqual(new Set([0, Math.fround(1 / 0.9)]));
  expect(Math.abs(mean(mask) - 1)).toBeLessThan(0.005);
});

test('a mask is fixed by its seed, step and place in the step, and is independent of any other', async () => {
  const dropout = seededDropout(1, 7);
  const mask = await nextMask(dropout);
  expect(await nextMask(seededDropout(1, 7))).toEqual(mask);
  for (const other of [dropout, seededDropout(1, 8), seededDropout(2, 7)]) {
    const bothDropped = (await nextMask(other)).map((value, index) => Number(value === 0 && mask[index] === 0));
    expect(Math.abs(mean(bothDropped) - 0.01)).toBeLessThan(0.002);
  }
});

test('the gradient goes through the same mask', async () => {
  using parameters = new ParameterSet();
  const x = parameters.from(fromSeed(0), 'trainable')('x', SHAPE, ones);
  const { gradients } = await lossAndGradients(parameters, () => sumSquares(seededDropout(1, 0)(x.value, 0.1)));
  expectClose(
    gradients.get('x'),
    (await nextMask(seededDropout(1, 0))).map((value) => 2 * value ** 2),
  );
});
