// What crosses the native binding is the same on a CPU as on a GPU, where each crossing is a copy and a wait.
import { beforeAll, expect, test } from 'vitest';
import { tf } from '../../src/engine/backend.ts';
import { startEngine } from '../../src/engine/devices.ts';
import { explainOutOfMemory } from '../../src/engine/native/out-of-memory.ts';
import { MODELS, recordTraffic, stepsOf } from '../cuda/steps.ts';

beforeAll(() => startEngine('cpu'));

/** The first step also uploads the frozen weights and the constants. */
async function secondStep(name, sizes, options) {
  const step = stepsOf(name, sizes, options);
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

test('a RAPS step on BERT-base makes at most 1,500 native calls', async () => {
  const sizes = { num_hidden_layers: 12, hidden_size: 768, num_attention_heads: 12, intermediate_size: 3072 };
  // Drawing 110 million normal weights would take longer than the steps.
  const weights = (_, shape) => {
    const values = new Float32Array(tf.util.sizeFromShape(shape));
    for (let index = 0; index < values.length; index++) values[index] = ((index % 101) - 50) / 1000;
    return values;
  };
  const { calls } = await secondStep('RAPS attention-uas', { ...sizes, vocab_size: 30_522 }, { parts: 1, weights });
  expect(calls.filter(({ op }) => op === 'MatMul').length).toBeGreaterThanOrEqual(12 * 4 * 3);
  expect(calls.length).toBeLessThanOrEqual(1500);
});

function errorOf(compute) {
  try {
    compute();
  } catch (error) {
    return error;
  }
  expect.unreachable();
}

test('running out of memory names the setting to lower, and other errors stay as they are', () => {
  // 4 PB, which is more than a process can address.
  const exhausted = errorOf(() => tf.fill([2 ** 25, 2 ** 25], 0));
  expect(explainOutOfMemory(exhausted).message).toContain('Lower training.micro_batch_tokens');
  const mismatch = errorOf(() => tf.add(tf.zeros([2]), tf.zeros([3])));
  expect(explainOutOfMemory(mismatch)).toBe(mismatch);
});
