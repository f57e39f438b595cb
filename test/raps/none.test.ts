import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { accuracyWithNone, probeQuery, tuneNoneThreshold } from '../../src/models/raps/none.ts';

test('a query is asked among all but one relation, once with its own and once without', () => {
  expect(probeQuery([5, 9, 1], 0)).toEqual({ isRight: true, bestWithOwn: 5, bestWithoutOwn: 9 });
  expect(probeQuery([9, 5, 1], 1)).toEqual({ isRight: false, bestWithOwn: 9, bestWithoutOwn: 9 });
});

test('a right relation counts only if it reaches the threshold, and "none" only if no relation does', () => {
  const probes = [
    { isRight: true, bestWithOwn: 5, bestWithoutOwn: 1 },
    { isRight: true, bestWithOwn: 2, bestWithoutOwn: 1 },
    { isRight: false, bestWithOwn: 4, bestWithoutOwn: 4 },
    { isRight: false, bestWithOwn: 2, bestWithoutOwn: 2 },
  ];
  expect(accuracyWithNone(probes, 3, 0.15)).toBeCloseTo(0.85 * (1 / 4) + 0.15 * (3 / 4));
});

test('no threshold beats the tuned one', async () => {
  const scores = fc.array(fc.integer({ min: -5, max: 5 }), { minLength: 3, maxLength: 3 });
  await fc.assert(
    fc.property(fc.array(scores, { minLength: 1 }), fc.integer({ min: -6, max: 6 }), (queries, rival) => {
      const probes = queries.map((own) => probeQuery(own, 0));
      const total = (threshold) => accuracyWithNone(probes, threshold, 0.15) + accuracyWithNone(probes, threshold, 0.5);
      expect(total(tuneNoneThreshold(probes))).toBeGreaterThanOrEqual(total(rival) - 1e-9);
    }),
    { seed: 1, numRuns: 500 },
  );
});
