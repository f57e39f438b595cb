// What crosses the native binding is the same on a CPU as on a GPU, where each crossing is a copy and a wait.
import { beforeAll, expect, test } from 'vitest';
import { tf } from '../../src/engine/backend.ts';
import { startEngine } from '../../src/engine/devices.ts';
import { isOutOfMemory } from '../../src/engine/native/raw-ops.ts';
import { MODELS, recordTraffic, stepsOf } from '../cuda/steps.ts';

beforeAll(() => startEngine('cpu'));

/** The first step also uploads the frozen weights and the constants. */
async function secondStep(name, sizes) {
  const step = stepsOf(name, sizes);
  await step();
  return recordTraffic(step);
}

// The adapters' bottleneck stays the same: a fusion also uploads a small table with a row for each of its units.
test.each(Object.keys(MODELS))('%s: a step reads back once, and uploads no more for a larger model', async (name) => {
  const small = await secondStep(name);
  const large = await secondStep(name, { vocab_size: 500, hidden_size: 48, intermediate_size: 80 });
  expect(small.reads).toHaveLength(1);
  expect(large.reads).toEqual(small.reads);
  expect(small.uploadedValues).toBeGreaterThan(0);
  expect(large.uploadedValues).toBe(small.uploadedValues);
});

function errorOf(compute) {
  try {
    compute();
  } catch (error) {
    return error;
  }
  expect.unreachable();
}

test("TensorFlow's out-of-memory error is told from its others", () => {
  // 4 PB, which is more than a process can address.
  expect(isOutOfMemory(errorOf(() => tf.fill([2 ** 25, 2 ** 25], 0)))).toBe(true);
  expect(isOutOfMemory(errorOf(() => tf.add(tf.zeros([2]), tf.zeros([3]))))).toBe(false);
});
