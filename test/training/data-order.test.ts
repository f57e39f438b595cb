import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import { Random } from '../../src/engine/random.ts';
import { batcher } from '../../src/experiments/humset/task.ts';

const size = fc.integer({ min: 1, max: 40 });

test('a sample is the start of a shuffle, and depends on the keys alone', async () => {
  const property = fc.property(size, size, fc.nat(), (length, count, seed) => {
    const shuffled = new Random(seed).sample(range(length), length);
    expect(shuffled.toSorted((a, b) => a - b)).toEqual(range(length));
    expect(new Random(seed).sample(range(length), Math.min(count, length))).toEqual(shuffled.slice(0, count));
  });
  await fc.assert(property, { seed: 1 });
});

test('every order is about as likely', () => {
  const counts = new Map<string, number>();
  for (const seed of range(6000)) {
    const order = new Random(seed).sample([0, 1, 2], 3).join();
    counts.set(order, (counts.get(order) ?? 0) + 1);
  }
  expect(counts.size).toBe(6);
  // Four standard deviations.
  for (const count of counts.values()) expect(Math.abs(count - 1000)).toBeLessThan(116);
});

test("an epoch has each row once, and a step's batch does not depend on the steps before it", async () => {
  const property = fc.property(size, size, fc.nat(), (length, batchSize, seed) => {
    const rows = range(length).map((row) => ({ text: String(row), lang: undefined, labels: [] }));
    const steps = Math.ceil(length / batchSize);
    const pickRows = batcher(rows, batchSize);
    const batches = range(2 * steps).map((step) => pickRows(step, seed));
    const epochs = [batches.slice(0, steps).flat(), batches.slice(steps).flat()];
    for (const epoch of epochs) expect(epoch.toSorted((a, b) => Number(a.text) - Number(b.text))).toEqual(rows);
    if (length > 12) expect(epochs[0]).not.toEqual(epochs[1]);
    expect(range(2 * steps).map((step) => batcher(rows, batchSize)(step, seed))).toEqual(batches);
  });
  await fc.assert(property, { seed: 2, numRuns: 50 });
});
