import { beforeAll, expect, test } from 'vitest';
import { mean, range } from '../../src/collections.ts';
import { attentionWeights, MASKED, softmax } from '../../src/engine/activations.ts';
import { AdamW } from '../../src/engine/adamw.ts';
import { tf } from '../../src/engine/backend.ts';
import { seededDropout } from '../../src/engine/dropout.ts';
import { add, scale, sumSquares } from '../../src/engine/ops.ts';
import { fromSeed, normal, ones, ParameterSet } from '../../src/engine/parameters.ts';
import { filled, read, tensorOf } from '../../src/engine/tensors.ts';
import { takeStep } from '../../src/training/loop.ts';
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

test('a micro-batch leaves no masks behind', async () => {
  using parameters = new ParameterSet();
  const x = parameters.from(fromSeed(0), 'trainable')('x', [1], ones);
  const settings = { betas: [0.9, 0.999], epsilon: 1e-8, bias_correction: true, weight_decay: 0, clip_norm: 0 };
  using optimiser = new AdamW(parameters.trainable, settings);
  const bytes = [];
  const batch = range(5).map((part) => ({
    share: 1 / 5,
    loss(dropout) {
      bytes.push(tf.memory().numBytes);
      return sumSquares(dropout(add(filled([100 + part, 100], 1), x.value), 0.1));
    },
  }));
  await takeStep(batch, optimiser, 0, 0, 1e-3);
  // One mask has 40,000 bytes.
  expect(bytes[4] - bytes[1]).toBeLessThan(1000);
});

test.each([0.1, 0.15, 0.5, Math.PI / 10])('at a rate of %d, neighbours are dropped independently', async (rate) => {
  using dropout = seededDropout(1, 0);
  const dropped = [...(await read(() => dropout(filled([301, 333], 1), rate)))].map((value) => Number(value === 0));
  expect(Math.abs(mean(dropped) - rate)).toBeLessThan(0.006);
  for (const distance of [1, 2, 3, 4]) {
    const both = dropped.slice(distance).map((value, index) => value * dropped[index]);
    expect(Math.abs(mean(both) - rate ** 2)).toBeLessThan(0.006);
  }
});

test('attention weights in one piece equal their parts, under one mask', async () => {
  using parameters = new ParameterSet();
  const scores = parameters.from(fromSeed(0), 'trainable')('scores', [3, 2, 5, 5], normal(2));
  const hidden = range(50).map((index) => (index % 7 === 0 ? MASKED : 0));
  const resultsOf = (weights) => {
    using dropout = seededDropout(1, 0);
    return lossAndGradients(parameters, () => sumSquares(weights(tensorOf(hidden, [2, 5, 5]), (p) => dropout(p, 0.3))));
  };
  const expected = await resultsOf((mask, drop) => drop(softmax(add(scale(scores.value, 0.25), mask))));
  const actual = await resultsOf((mask, drop) => attentionWeights(scores.value, 0.25, mask, drop));
  expectClose(actual.loss, expected.loss);
  expectClose(actual.gradients.get('scores'), expected.gradients.get('scores'));
});
