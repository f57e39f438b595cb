import fc from 'fast-check';
import { expect, test } from 'vitest';
import { range, sum } from '../../src/collections.ts';
import { sigmoid, softThreshold } from '../../src/models/adapters/soft-threshold.ts';

const outcomesOf = (rows) => rows.map(([logit, truth]) => ({ probabilities: [sigmoid(logit)], truth: [truth] }));
const logitOf = (probability) => Math.log(probability / (1 - probability));

test('no candidate has a better soft F1, counted row by row', () => {
  const row = fc.tuple(
    fc.integer({ min: -80, max: 80 }).map((tenths) => tenths / 10),
    fc.constantFrom(0, 1),
  );
  fc.assert(
    fc.property(fc.array(row), (others) => {
      const rows = [[1, 1], ...others];
      const softF1 = (threshold) => {
        const counted = rows.map(([logit]) => 1 / (1 + Math.exp((threshold - logit) / 0.3)));
        const hits = sum(rows.map(([, truth], index) => truth * counted[index]));
        return (2 * hits) / (sum(counted) + sum(rows.map(([, truth]) => truth)));
      };
      const best = Math.max(...range(241).map((index) => softF1(index / 10 - 12)));
      expect(softF1(logitOf(softThreshold(outcomesOf(rows), 0)))).toBeCloseTo(best, 8);
    }),
    { seed: 1 },
  );
});

test('it lies between well separated rows, even certain ones, and is 0.5 for a label that never occurs', () => {
  expect(
    logitOf(
      softThreshold(
        outcomesOf([
          [-6, 0],
          [-2, 1],
          [-800, 0],
          [800, 1],
        ]),
        0,
      ),
    ),
  ).toBeCloseTo(-4, 0);
  expect(softThreshold(outcomesOf([[3, 0]]), 0)).toBe(0.5);
});
