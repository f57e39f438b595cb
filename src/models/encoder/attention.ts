// Multi-head self-attention: softmax(Q Kᵀ / √size) V, for each head.
import { attentionWeights, MASKED } from '../../engine/activations.ts';
import type { Dropout } from '../../engine/dropout.ts';
import {
  concat,
  equal,
  filled,
  matMul,
  permuteVectors,
  reshape,
  scale,
  split,
  subtract,
  transpose,
} from '../../engine/ops.ts';
import type { OnDevice } from '../../engine/program.ts';
import { scope, type Tensor } from '../../engine/tensor.ts';
import type { Tier } from './packing.ts';

/** Turns 1 for "may attend" and 0 for "may not" into what is added to the scores. */
export function maskExcept(allowed: Tensor): Tensor {
  return scale(subtract(filled([], 1), allowed), MASKED);
}

/** A tier on the device, with the mask that all layers share. */
export class Lanes {
  /** [lanes, length, length], to add to the scores: a token sees only its own sequence. */
  readonly mask: Tensor;
  readonly tokenCount: number;
  private readonly slots: Tensor;
  private readonly moves: OnDevice<Tier>['moves'];

  constructor({ owners, slots, moves }: OnDevice<Tier>) {
    const [lanes, length] = owners.shape;
    this.mask = scope(() => {
      const together = equal(reshape(owners, [lanes, length, 1]), reshape(owners, [lanes, 1, length]));
      return maskExcept(together);
    });
    this.tokenCount = moves?.context.toTokens.shape[0] ?? owners.size;
    this.slots = slots;
    this.moves = moves;
  }

  /** [length, length]: how many positions each key lies after each query, if they are in one sequence. */
  measureOffsets(): Tensor {
    return subtract(this.slots, reshape(this.slots, [-1, 1]));
  }

  /** [tokens, 3 × width] to queries, keys and values, each [heads, lanes, length, size]. */
  splitHeads(projections: Tensor, heads: number): Tensor[] {
    const [lanes, length] = this.mask.shape;
    const width = projections.shape[1] / 3;
    if (!this.moves) {
      const parts = split(projections, [width, width, width], 1);
      return parts.map((part) => transpose(reshape(part, [lanes, length, heads, -1]), [2, 0, 1, 3]));
    }
    const { toSlots, toTokens } = this.moves.projections;
    return split(permuteVectors(projections, width / heads, toSlots, toTokens), [heads, heads, heads]);
  }

  /** [heads, lanes, length, size] to [tokens, width]. */
  mergeHeads(context: Tensor): Tensor {
    const byToken = this.moves
      ? permuteVectors(context, context.shape[3], this.moves.context.toTokens, this.moves.context.toSlots)
      : transpose(context, [1, 2, 0, 3]);
    return reshape(byToken, [this.tokenCount, -1]);
  }
}

export interface AttentionSettings {
  heads: number;
  dropoutRate: number;
  /** For each tier, what is added to its scores. By default, its mask. */
  biases?: Tensor[];
}

/** From [tokens, 3 × width], which are the queries, keys and values side by side, to [tokens, width]. */
export function attend(
  projections: Tensor,
  tiers: Lanes[],
  dropout: Dropout,
  { heads, dropoutRate, biases }: AttentionSettings,
): Tensor {
  const sizes = tiers.map((lanes) => lanes.tokenCount);
  const contexts = split(projections, sizes).map((own, tier) => {
    const lanes = tiers[tier];
    const [queries, keys, values] = lanes.splitHeads(own, heads);
    const scores = matMul(queries, keys, { right: true, mixed: true });
    const bias = biases?.[tier] ?? lanes.mask;
    const weights = attentionWeights(scores, keys.shape[3] ** -0.5, bias, (p) => dropout(p, dropoutRate));
    return lanes.mergeHeads(matMul(weights, values, { mixed: true }));
  });
  return concat(contexts, 0);
}
