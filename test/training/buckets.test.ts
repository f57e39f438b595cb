import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { range, sum } from '../../src/collections.ts';
import { Random } from '../../src/engine/random.ts';
import { countTokens, fits, measure } from '../../src/models/encoder/packing.ts';
import { Buckets } from '../../src/training/buckets.ts';

/** Batches of log-normal lengths, cut at the longest. */
function drawBatches(seed, count, { texts, median, spread, longest }) {
  const random = new Random(seed);
  const length = () => Math.min(longest, Math.max(3, Math.round(median * Math.exp(spread * random.normal()))));
  return range(count).map(() => ({
    items: texts,
    sequences: range(texts).map(() => ({ ids: new Array(length()), positions: [0] })),
  }));
}

test.each([
  { name: "FewRel's at 5-way 1-shot", texts: 58, median: 31, spread: 0.35, longest: 128 },
  { name: "FewRel's at 10-way 5-shot", texts: 270, median: 32, spread: 0.3, longest: 128 },
  { name: "HumSet's", texts: 32, median: 75, spread: 0.6, longest: 100 },
  { name: 'short messages', texts: 32, median: 28, spread: 0.6, longest: 100 },
])('batches like $name need at most four programs, and fill 85% of their slots', (shape) => {
  const buckets = new Buckets(drawBatches(0, 200, shape), shape.longest);
  const batches = drawBatches(1, 2000, shape);
  const used = batches.map((batch) => buckets.fit(batch));
  expect(new Set(used).size).toBeLessThanOrEqual(4);
  const tokens = sum(batches.map(({ sequences }) => countTokens(sequences)));
  expect(tokens / sum(used.map(({ lanes, laneLength }) => lanes * laneLength))).toBeGreaterThanOrEqual(0.85);
});

test('any batch gets a bucket that holds it, whatever came before it', async () => {
  const shape = { texts: 4, median: 20, spread: 0.5, longest: 100 };
  const property = fc.property(fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 }), (counts) => {
    const batches = counts.map((texts, seed) => drawBatches(seed, 1, { ...shape, texts })[0]);
    const plan = () => new Buckets(drawBatches(0, 20, shape), shape.longest);
    const buckets = plan();
    for (const batch of batches) {
      const sizes = buckets.fit(batch);
      expect(fits(measure(batch.sequences, sizes.laneLength, batch.items), sizes)).toBe(true);
      expect(plan().fit(batch)).toEqual(sizes);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});
