// Mean pooling, as one product: a row of weights for each span, times the states.
import { range } from '../../collections.ts';
import { equal, matMul, multiply } from '../../engine/ops.ts';
import type { OnDevice } from '../../engine/program.ts';
import { floats, type HostArray, type Tensor } from '../../engine/tensor.ts';
import { SPARE } from './packing.ts';

/** Consecutive states. Spans do not overlap. */
export interface Span {
  start: number;
  length: number;
}

export interface Pooling {
  /** [spans, 1]: the number of each span. */
  spans: HostArray;
  /** [states]: the span that each state is in, and one over that span's length. */
  owners: HostArray;
  shares: HostArray;
}

/** Spans past the given ones, up to `spanCount`, have a mean of zero. */
export function collatePooling(spans: Span[], stateCount: number, spanCount = spans.length): Pooling {
  const [owners, shares] = [new Float32Array(stateCount).fill(SPARE), new Float32Array(stateCount)];
  for (const [index, { start, length }] of spans.entries()) {
    owners.fill(index, start, start + length);
    shares.fill(1 / length, start, start + length);
  }
  return { spans: floats(range(spanCount), [spanCount, 1]), owners: floats(owners), shares: floats(shares) };
}

/** [spans, width] */
export function poolMeans(states: Tensor, { spans, owners, shares }: OnDevice<Pooling>): Tensor {
  return matMul(multiply(equal(spans, owners), shares), states);
}
