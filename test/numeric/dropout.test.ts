import { beforeAll, expect, test } from 'vitest';
import { mean, range } from '../../src/collections.ts';
import { attentionWeights, MASKED, softmax } from '../../src/engine/activations.ts';
import { add, filled, scale, sumSquares } from '../../src/engine/ops.ts';
import { fromSeed, normal, ones, ParameterSet } from '../../src/engine/parameters.ts';
import { upload } from '../../src/engine/program.ts';
import { floats } from '../../src/engine/tensor.ts';
import { expectClose, lossAndGradients, read, readAll, seededDropout, startTestEngine } from '../support/numeric.ts';

beforeAll(startTestEngine);

const SHAPE = [300, 200];

/** The masks of a pass's first two sites. */
const masksFor = (...key) =>
  readAll(() => {
    const dropout = seededDropout(...key);
    return range(2).map(() => dropout(filled(SHAPE, 1), 0.1));
  });
const firstMask = async (...key) => [...(await masksFor(...key))[0]];

test('drops the given share, and scales the rest to keep the mean', async () => {
  const mask = await firstMask(1, 0);
  expect(new Set(mask)).toEqual(new Set([0, Math.fround(1 / 0.9)]));
  expect(Math.abs(mean(mask) - 1)).toBeLessThan(0.005);
});

test('a mask is fixed by its seed, step, micro-batch and site, and is independent of any other', async () => {
  const [mask, nextSite] = await masksFor(1, 7, 0);
  expect(await firstMask(1, 7, 0)).toEqual([...mask]);
  for (const other of [[...nextSite], await firstMask(1, 7, 1), await firstMask(1, 8, 0), await firstMask(2, 7, 0)]) {
    const bothDropped = other.map((value, index) => Number(value === 0 && mask[index] === 0));
    expect(Math.abs(mean(bothDropped) - 0.01)).toBeLessThan(0.002);
  }
});

test('the gradient goes through the same mask', async () => {
  using parameters = new ParameterSet();
  const x = parameters.from(fromSeed(0), 'trainable')('x', SHAPE, ones);
  const { gradients } = await lossAndGradients(parameters, () => sumSquares(seededDropout(1, 0)(x.value, 0.1)));
  expectClose(
    gradients.get('x'),
    (await firstMask(1, 0)).map((value) => 2 * value ** 2),
  );
});

test.each([0.1, 0.15, 0.5, Math.PI / 10])('at a rate of %d, neighbours are dropped independently', async (rate) => {
  const dropped = [...(await read(() => seededDropout(1, 0)(filled([301, 333], 1), rate)))].map((value) =>
    Number(value === 0),
  );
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
  const drop = (p) => seededDropout(1, 0)(p, 0.3);
  const resultsOf = (weights) =>
    lossAndGradients(parameters, () => sumSquares(weights(upload(floats(hidden, [2, 5, 5])))));
  const expected = await resultsOf((mask) => drop(softmax(add(scale(scores.value, 0.25), mask))));
  const actual = await resultsOf((mask) => attentionWeights(scores.value, 0.25, mask, drop));
  expectClose(actual.loss, expected.loss);
  expectClose(actual.gradients.get('scores'), expected.gradients.get('scores'));
});
