import { kernels, type Tensor, tf } from './backend.ts';
import { multiply } from './ops.ts';
import { Random } from './random.ts';

export type Dropout = (x: Tensor, rate: number) => Tensor;

export const noDropout: Dropout = (x) => x;

/** Dropout for one training step. Each mask is a function of the seed, the step and how many masks came before it. */
export function seededDropout(seed: number, step: number): Dropout {
  const stream = (new Random(seed, 'dropout').integer(2 ** 31) + step) | 0;
  let masksMade = 0;
  return (x, rate) =>
    rate === 0 ? x : tf.tidy(() => multiply(x, kernels.dropoutMask(x.shape, rate, [stream, masksMade++])));
}
