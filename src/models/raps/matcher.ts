import type { RapsConfig } from '../../config/raps.ts';
import { concat, matMul, multiply, reshape, scale, split, subtract, swapAxes, unitVectors } from '../../engine/ops.ts';
import { type Declare, diagonal, type Parameter } from '../../engine/parameters.ts';
import type { Tensor } from '../../engine/tensor.ts';
import { weighByCount } from './count-weights.ts';
import {
  dotProducts,
  fusedPrototypes,
  meanPrototypes,
  queryAttention,
  type Support,
  squaredDistances,
  type Weighting,
  weightedPrototypes,
} from './equations.ts';

/** The squared length of a normalised vector: one over the temperature. */
const COSINE_SCALE = 20;

export type Variant = RapsConfig['model'];

/** Whether an episode's queries shape its prototypes together, as in the paper, or each is answered alone. */
export type QueryMode = 'together' | 'alone';

export interface EpisodeVectors {
  support: Support;
  /** [E, queries, D] */
  queries: Tensor;
  /** [E, N, 1, D]. Proto-BERT has none. */
  relations?: Tensor;
}

/** The part of RAPS above the encoder: prototypes, their fusion with relation vectors, and scores. */
export class Matcher {
  /** The learned fusion weights that are single numbers, by name. */
  readonly scalars = new Map<string, Parameter>();
  readonly variant: Variant;
  readonly weights: Parameter[];
  private readonly weightings: [Weighting, Weighting];

  constructor(declare: Declare, variant: Variant, size: number) {
    const scalar = (name: string): Weighting => {
      const weight = declare(`fusion.${name}`, [1], () => 0.5);
      this.scalars.set(name, weight);
      return (vectors) => multiply(vectors, weight.value);
    };
    const matrix = (name: string): Weighting => {
      const weight = declare(`fusion.${name}`, [size, size], diagonal(size, 0.5));
      return (vectors) => reshape(matMul(reshape(vectors, [-1, size]), weight.value, { right: true }), vectors.shape);
    };
    // w₂ = 1 − w₁, so the constraint holds by construction.
    const constrained = (w1: Weighting): [Weighting, Weighting] => [w1, (vectors) => subtract(vectors, w1(vectors))];
    const unchanged: Weighting = (vectors) => vectors;

    const fusions: Record<Variant['fusion'], () => [Weighting, Weighting]> = {
      uas: () => [scalar('w1'), scalar('w2')],
      cas: () => constrained(scalar('w1')),
      uam: () => [matrix('w1'), matrix('w2')],
      cam: () => constrained(matrix('w1')),
      sum: () => [unchanged, unchanged],
      none: () => [unchanged, unchanged],
    };
    this.variant = variant;
    this.weightings = fusions[variant.fusion]();
    this.weights = declare.declared;
  }

  get usesRelations(): boolean {
    return this.variant.fusion !== 'none';
  }

  get checksDirection(): boolean {
    return this.variant.entities === 'brackets';
  }

  /** Texts' vectors as they are compared. */
  normalised(vectors: Tensor): Tensor {
    return this.variant.scores !== 'dot' ? scale(unitVectors(vectors), Math.sqrt(COSINE_SCALE)) : vectors;
  }

  /** [E, queries, N] */
  logits({ support, queries, relations }: EpisodeVectors, mode: QueryMode): Tensor {
    const [E, queryCount, D] = queries.shape;
    const [, N, K] = support.vectors.shape;
    // A softmax over one instance is 1, so with one shot attention is the mean.
    const attends = this.variant.prototype === 'attention' && K > 1;
    const groups = reshape(queries, [E, attends && mode === 'alone' ? queryCount : 1, -1, D]); // [E, G, Q, D]

    const initial = attends
      ? weightedPrototypes(queryAttention(support, groups), support.vectors)
      : meanPrototypes(support);
    const counted = relations && this.variant.scores === 'distance' && K > 1 ? weighByCount(support) : undefined;
    const weigh = (vectors: Tensor, by?: Tensor): Tensor => (by ? multiply(vectors, by) : vectors);
    const fused = relations
      ? fusedPrototypes(weigh(initial, counted?.examples), weigh(relations, counted?.text), ...this.weightings)
      : initial;
    const prototypes = swapAxes(fused, 1, 2); // [E, G, N, D]
    return reshape(weigh(this.compare(groups, prototypes), counted?.scores), [E, queryCount, N]);
  }

  /** As `logits`, with each query's head and tail exchanged. It needs `entities: brackets`. */
  reversedLogits(episodes: EpisodeVectors, mode: QueryMode): Tensor {
    const width = episodes.queries.shape[2] / 2;
    const [heads, tails] = split(episodes.queries, [width, width], 2);
    return this.logits({ ...episodes, queries: concat([tails, heads], 2) }, mode);
  }

  private compare(queries: Tensor, prototypes: Tensor): Tensor {
    // −½‖q − p‖² = q·p − ½‖p‖² + a constant, so a prototype whose parts agree does not draw every query to it.
    if (this.variant.scores === 'distance') return scale(squaredDistances(queries, prototypes), -0.5);
    return this.usesRelations ? dotProducts(queries, prototypes) : scale(squaredDistances(queries, prototypes), -1);
  }
}
