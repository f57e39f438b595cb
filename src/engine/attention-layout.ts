import { MASKED } from './activations.ts';
import { primitive } from './autograd.ts';
import { kernels, type Tensor, tf } from './backend.ts';
import { split } from './ops.ts';

/**
 * Tokens are packed end to end, with no padding, except in attention, which needs rectangles. There, sequences share
 * lanes as long as the longest one, and a mask keeps them apart. So one long sequence does not pad the short ones.
 *
 * Spare slots hold a copy of token 0 and attend only to each other. Nothing flows between them and real tokens in
 * either direction, which lets the gradient of each rearrangement be a gather too.
 */
export class AttentionLayout {
  /** [lanes, length, length], to add to the scores. */
  readonly mask: Tensor;
  private readonly projections: Rearrangement;
  private readonly context: Rearrangement;

  constructor(
    lengths: number[],
    private readonly headCount: number,
  ) {
    const lanes = fillLanes(lengths);
    this.mask = tf.tensor(maskOf(lanes, lengths), [lanes.count, lanes.length, lanes.length]);
    this.projections = rearrangementOf(lanes, lengths, 3 * headCount);
    this.context = rearrangementOf(lanes, lengths, headCount);
  }

  /** [tokens, 3 × width] to queries, keys and values, each [heads, lanes, length, width / heads]. */
  splitHeads(projections: Tensor): Tensor[] {
    const all = primitive([projections], (save) => {
      const toTokens = save(this.projections.toTokens);
      return {
        value: gatherSlots(projections, this.projections.toSlots, toTokens),
        backward: (dy) => [() => gatherTokens(dy, toTokens)],
      };
    });
    return split(all, [this.headCount, this.headCount, this.headCount]);
  }

  /** [heads, lanes, length, width / heads] to [tokens, width]. */
  mergeHeads(context: Tensor): Tensor {
    return primitive([context], (save) => {
      const { toSlots, toTokens } = this.context;
      const saved = save(toSlots);
      return { value: gatherTokens(context, toTokens), backward: (dy) => [() => gatherSlots(dy, saved, toTokens)] };
    });
  }
}

/** Indices between two orders of the same head-sized vectors. */
interface Rearrangement {
  /** [heads, lanes, length] */
  toSlots: Tensor;
  /** [tokens, heads, 3]: a head, a lane and a place in it. */
  toTokens: Tensor;
}

function gatherSlots(tokens: Tensor, toSlots: Tensor, toTokens: Tensor): Tensor {
  return kernels.gatherRows(tf.reshape(tokens, [toTokens.size / 3, -1]), toSlots);
}

function gatherTokens(slots: Tensor, toTokens: Tensor): Tensor {
  return tf.reshape(tf.gatherND(slots, toTokens), [toTokens.shape[0], -1]);
}

interface Lanes {
  count: number;
  length: number;
  /** Each sequence's first slot, counted over all lanes. */
  starts: number[];
}

/** First-fit decreasing bin packing. */
function fillLanes(lengths: number[]): Lanes {
  const longestFirst = [...lengths.keys()].sort((a, b) => lengths[b] - lengths[a]);
  const length = lengths[longestFirst[0]];
  const used: number[] = [];
  const starts = new Array<number>(lengths.length);
  for (const sequence of longestFirst) {
    let lane = used.findIndex((slots) => slots + lengths[sequence] <= length);
    if (lane < 0) lane = used.push(0) - 1;
    starts[sequence] = lane * length + used[lane];
    used[lane] += lengths[sequence];
  }
  return { count: used.length, length, starts };
}

function maskOf({ count, length, starts }: Lanes, lengths: number[]): Float32Array {
  const owners = new Int32Array(count * length).fill(-1);
  for (const [sequence, start] of starts.entries()) owners.fill(sequence, start, start + lengths[sequence]);
  const mask = new Float32Array(owners.length * length);
  owners.forEach((owner, slot) => {
    const laneStart = slot - (slot % length);
    for (let key = 0; key < length; key++) if (owners[laneStart + key] !== owner) mask[slot * length + key] = MASKED;
  });
  return mask;
}

function rearrangementOf({ count, length, starts }: Lanes, lengths: number[], heads: number): Rearrangement {
  const slots = starts.flatMap((start, sequence) => Array.from({ length: lengths[sequence] }, (_, at) => start + at));
  const toSlots = new Int32Array(heads * count * length);
  const toTokens = new Int32Array(slots.length * heads * 3);
  slots.forEach((slot, token) => {
    for (let head = 0; head < heads; head++) {
      const vector = token * heads + head;
      toTokens[3 * vector] = head;
      toTokens[3 * vector + 1] = Math.floor(slot / length);
      toTokens[3 * vector + 2] = slot % length;
      toSlots[head * count * length + slot] = vector;
    }
  });
  return {
    toSlots: tf.tensor(toSlots, [heads, count, length]),
    toTokens: tf.tensor(toTokens, [slots.length, heads, 3]),
  };
}
