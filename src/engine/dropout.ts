import { backend } from './backend.ts';
import { multiply } from './ops.ts';
import { Random } from './random.ts';
import { type HostArray, integers, scope, type Tensor } from './tensor.ts';

export type Dropout = (x: Tensor, rate: number) => Tensor;

export const noDropout: Dropout = (x) => x;

export function dropoutKey(seed: number, step: number, microBatch: number): HostArray {
  const random = new Random(seed, 'dropout', step, microBatch);
  return integers([random.integer(2 ** 31), random.integer(2 ** 30)]);
}

/** Dropout for one forward pass. A mask depends only on the key and on its site, which is its number in the pass. */
export function keyedDropout(key: Tensor): Dropout {
  let site = 0;
  return (x, rate) => (rate === 0 ? x : scope(() => multiply(x, backend.dropoutMask(x.shape, rate, key, site++))));
}
