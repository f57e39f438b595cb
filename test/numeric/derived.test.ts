import { beforeAll, expect, test } from 'vitest';
import { scale, sumSquares } from '../../src/engine/ops.ts';
import { fromSeed, ones, ParameterSet } from '../../src/engine/parameters.ts';
import { Tensor } from '../../src/engine/tensor.ts';
import { lossAndGradients, read, startTestEngine } from '../support/numeric.ts';

beforeAll(startTestEngine);

test('derived tensors are computed once for each value of their sources, pass gradients, and go with the model', async () => {
  const parameters = new ParameterSet();
  const declare = parameters.from(fromSeed(0), 'trainable');
  const x = declare('x', [2], ones);
  let computed = 0;
  const derived = declare.derived([x], () => {
    computed++;
    return { tripled: scale(x.value, 3) };
  });
  const values = async () => [...(await read(() => derived.get().tripled))];

  expect([await values(), await values(), computed]).toEqual([[3, 3], [3, 3], 1]);
  const { gradients } = await lossAndGradients(parameters, () => sumSquares(derived.get().tripled));
  expect([...gradients.get('x')]).toEqual([18, 18]);

  const { liveCount } = Tensor;
  parameters.restore(() => Float32Array.of(2, 5));
  expect(await values()).toEqual([6, 15]);
  parameters[Symbol.dispose]();
  expect(Tensor.liveCount).toBe(liveCount - 2);
});
