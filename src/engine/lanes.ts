// Tokens are packed end to end, with no padding, except in attention, which needs rectangles. There, sequences share
// lanes as long as the longest one, and a mask keeps them apart. So one long sequence does not pad the short ones.
import { range } from '../collections.ts';
import { MASKED } from './activations.ts';
import { type Tensor, tensorOf } from './tensors.ts';

/** The owner of a slot that holds no token. */
export const SPARE = -1;

export interface Lanes {
  count: number;
  length: number;
  /** Each token's slot, counted over all lanes. */
  slots: number[];
  /** The sequence in each slot, by lane. */
  owners: number[][];
}

/** First-fit decreasing bin packing. */
export function fillLanes(lengths: number[]): Lanes {
  const longestFirst = [...lengths.keys()].sort((a, b) => lengths[b] - lengths[a]);
  const length = lengths[longestFirst[0]];
  const used: number[] = [];
  const owners: number[][] = [];
  const starts = new Array<number>(lengths.length);
  for (const sequence of longestFirst) {
    let lane = used.findIndex((slots) => slots + lengths[sequence] <= length);
    if (lane < 0) {
      lane = used.push(0) - 1;
      owners.push(new Array<number>(length).fill(SPARE));
    }
    starts[sequence] = lane * length + used[lane];
    owners[lane].fill(sequence, used[lane], used[lane] + lengths[sequence]);
    used[lane] += lengths[sequence];
  }
  const slots = starts.flatMap((start, sequence) => range(lengths[sequence]).map((position) => start + position));
  return { count: used.length, length, slots, owners };
}

/** [lanes, queries, length], to add to the scores: a query sees the slots of its own sequence. */
export function maskOf({ count, length, owners }: Lanes, queryOwners: number[][]): Tensor {
  const queries = queryOwners[0].length;
  const mask = new Float32Array(count * queries * length).fill(MASKED);
  queryOwners.flat().forEach((owner, query) => {
    const keys = owners[Math.floor(query / queries)];
    const first = keys.indexOf(owner);
    if (first >= 0) mask.fill(0, query * length + first, query * length + keys.lastIndexOf(owner) + 1);
  });
  return tensorOf(mask, [count, queries, length]);
}
