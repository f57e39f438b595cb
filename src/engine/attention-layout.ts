import { primitive } from './autograd.ts';
import { kernels, type Tensor, tf } from './backend.ts';
import { fillLanes, type Lanes, maskOf } from './lanes.ts';
import { split } from './ops.ts';

/**
 * Lanes for attention in which every token asks.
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
    this.mask = maskOf(lanes, lanes.owners);
    this.projections = rearrangementOf(lanes, 3 * headCount);
    this.context = rearrangementOf(lanes, headCount);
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

function rearrangementOf({ count, length, slots }: Lanes, heads: number): Rearrangement {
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
