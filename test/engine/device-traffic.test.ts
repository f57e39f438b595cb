import { beforeAll, expect, test } from 'vitest';
import { countElements } from '../../src/collections.ts';
import { noDropout } from '../../src/engine/dropout.ts';
import { add, filled, multiply, reshape, sumLast } from '../../src/engine/ops.ts';
import { explainOutOfMemory } from '../../src/engine/out-of-memory.ts';
import { ParameterSet } from '../../src/engine/parameters.ts';
import { floats } from '../../src/engine/tensor.ts';
import { buildModel, MODELS, stepsOf } from '../support/models.ts';
import {
  expectClose,
  expectGradients,
  fixtureEncoder,
  fixtureJson,
  fixtureTensors,
  lossAndGradients,
} from '../support/numeric.ts';
import { startRecordedEngine } from '../support/traffic.ts';

let recordTraffic: Awaited<ReturnType<typeof startRecordedEngine>>;
beforeAll(async () => {
  recordTraffic = await startRecordedEngine();
});

/** The first step also uploads the frozen weights and the constants. */
async function secondStep(name, sizes, weights, changes) {
  const step = stepsOf(buildModel(name, sizes, weights), changes);
  await step();
  return recordTraffic(step);
}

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
    const values = new Float32Array(countElements(shape));
    for (let index = 0; index < values.length; index++) values[index] = ((index % 101) - 50) / 1000;
    return values;
  };
  const { calls } = await secondStep('RAPS attention-uas', { ...sizes, vocab_size: 30_522 }, weights, {
    micro_batch_tokens: 4096,
  });
  expect(calls.filter(({ op }) => op === 'MatMul').length).toBeGreaterThanOrEqual(12 * 4 * 3);
  expect(calls.length).toBeLessThanOrEqual(1500);
});

test("with the kernels that a GPU uses, hidden states and every gradient equal transformers'", async () => {
  using parameters = new ParameterSet();
  const encoder = fixtureEncoder('bert', parameters, 'trainable');
  const expected = fixtureTensors('bert', 'expected.safetensors');
  const { batch } = encoder.collate(fixtureJson('bert', 'case.json').sequences.map((ids) => ({ ids })));
  const { data, shape } = expected.read('probe');
  const encode = (input) => encoder.encode(input.batch, { dropout: noDropout });
  const { gradients, others } = await lossAndGradients(
    parameters,
    (input) => reshape(sumLast(reshape(multiply(encode(input), input.probe), [-1])), []),
    { batch, probe: floats(data, shape) },
    (input) => [encode(input)],
  );
  expectClose(others[0], expected.read('hidden').data);
  expectGradients(gradients, expected);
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
  const exhausted = errorOf(() => filled([2 ** 25, 2 ** 25], 0));
  expect(explainOutOfMemory(exhausted).message).toContain('Lower training.micro_batch_tokens');
  const mismatch = errorOf(() => add(filled([2], 0), filled([3], 0)));
  expect(explainOutOfMemory(mismatch)).toBe(mismatch);
});
