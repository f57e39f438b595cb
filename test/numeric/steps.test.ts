// What holds for the training step of every model.
import { beforeAll, expect, test } from 'vitest';
import { noDropout } from '../../src/engine/dropout.ts';
import { scale } from '../../src/engine/ops.ts';
import { fromSeed, normal } from '../../src/engine/parameters.ts';
import { Tensor } from '../../src/engine/tensor.ts';
import { buildModel, MODELS, stepsOf } from '../support/models.ts';
import { expectClose, lossAndGradients, roomFor, startTestEngine, valuesByName } from '../support/numeric.ts';

beforeAll(startTestEngine);

/** Large enough for every gradient to matter. */
const lively = (name, shape) => fromSeed(0)(name, shape, normal(0.3));

test.each(Object.keys(MODELS))('%s: padding changes neither the loss nor any gradient', async (name) => {
  const { parameters, objective, items } = buildModel(name, {}, lively);
  const resultsWith = (sizes) =>
    lossAndGradients(parameters, (batch) => objective.loss(batch, noDropout), objective.collate(items, sizes));
  const [exact, padded] = [await resultsWith(undefined), await resultsWith(roomFor(objective, items, 3))];
  expect(exact.loss[0]).toBeGreaterThan(0);
  expectClose(padded.loss, exact.loss);
  for (const [key, gradient] of exact.gradients) expectClose(padded.gradients.get(key), gradient, key);
});

test('a micro-batch leaves no tensor behind', async () => {
  const model = buildModel('baseline');
  const counts = [];
  const loss = (...input) => counts.push(Tensor.liveCount) && model.objective.loss(...input);
  const items = [...model.items, ...model.items];
  const step = stepsOf({ ...model, items, objective: { ...model.objective, loss } });
  await step();
  const { liveCount } = Tensor;
  counts.length = 0;
  await step();
  expect(Tensor.liveCount).toBe(liveCount);
  // Each keeps its loss, and the rows and indices of three embedding tables' gradients.
  for (const index of [2, 3, 4, 5].filter((at) => at < counts.length))
    expect(counts[index] - counts[index - 1]).toBeLessThanOrEqual(7);
});

test('a step whose gradient is not finite is reported, and changes no weight', async () => {
  const model = buildModel('baseline');
  const loss = (...input) => scale(scale(model.objective.loss(...input), 1e30), 1e30);
  const before = await valuesByName(model.parameters.all);
  const report = await stepsOf({ ...model, objective: { ...model.objective, loss } }, { micro_batch_tokens: 100 })();
  expect(Number.isFinite(report.loss + report.gradientNorm)).toBe(false);
  expect(await valuesByName(model.parameters.all)).toEqual(before);
});
