// What crosses to the device in a compiled step, and what stays there.
import { beforeAll, expect, test, vi } from 'vitest';
import { range } from '../../src/collections.ts';
import { fromSeed, normal } from '../../src/engine/parameters.ts';
import { Tensor } from '../../src/engine/tensor.ts';
import { CachingDevice } from '../../src/engine/xla/program-cache.ts';
import { buildModel, stepsOf } from '../support/models.ts';
import { startTestEngine } from '../support/numeric.ts';

beforeAll(startTestEngine);

const ONE_PART = { micro_batch_tokens: 4096 };
const spyOn = (method) => vi.spyOn(CachingDevice.prototype, method);

test('a step is one upload, one call and a read of two numbers, and memory stays flat over 2,000 of them', async () => {
  const step = stepsOf(buildModel('adapters'), ONE_PART);
  const takeSteps = async (count) => {
    for (const _step of range(count)) await step();
    return { tensors: Tensor.liveCount, bytes: process.memoryUsage.rss() - process.memoryUsage().heapTotal };
  };
  const early = await takeSteps(500);
  const late = await takeSteps(1500);
  expect(late.tensors).toBe(early.tensors);
  // Leaking just the handles of this model's weights and moments would take more.
  expect(late.bytes - early.bytes).toBeLessThan(10e6);

  const [upload, execute, read, free] = ['upload', 'execute', 'read', 'free'].map(spyOn);
  await step();
  expect([upload, execute].map(({ mock }) => mock.calls.length)).toEqual([1, 1]);
  expect(read.mock.calls.map(([, size]) => size)).toEqual([2]);
  expect(free).toHaveBeenCalledTimes(1 + execute.mock.results[0].value.length);
  vi.restoreAllMocks();
});

test("bfloat16 rounds the encoder's products, and no product of the matcher", async () => {
  const load = spyOn('load');
  const lively = (name, shape) => fromSeed(0)(name, shape, normal(0.1));
  const lossWith = async (precision) =>
    (await stepsOf(buildModel('RAPS attention-uas', { num_hidden_layers: 1 }, lively), { ...ONE_PART, precision })())
      .loss;
  const [exact, rounded] = [await lossWith('float32'), await lossWith('bfloat16')];
  expect(rounded).not.toBe(exact);
  expect(rounded).toBeCloseTo(exact, 2);

  const [float32, bfloat16] = load.mock.calls.map(([, module]) => module.match(/dot_general.*/g));
  expect(float32.every((line) => line.includes('HIGHEST') && !line.includes('bf16'))).toBe(true);
  // A layer has six products, and each has two gradients.
  expect(bfloat16.filter((line) => line.includes('bf16'))).toHaveLength(18);
  expect(bfloat16.filter((line) => line.includes('HIGHEST'))).toHaveLength(float32.length - 18);
  vi.restoreAllMocks();
});
