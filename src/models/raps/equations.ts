// The equations of the RAPS paper, for E episodes at once: N ways, K shots, vectors of D = 2 × width values.
// Queries come in G groups of Q. A group is the paper's query set: its queries share their prototypes.
import { softmax } from '../../engine/activations.ts';
import { add, matMul, multiply, reshape, safeSqrt, scale, subtract, sumLast, swapAxes } from '../../engine/ops.ts';
import type { Tensor } from '../../engine/tensor.ts';

export interface Support {
  /** [E, N, K, D] */
  vectors: Tensor;
  /** [E, N, 1, K]: MASKED where a relation has fewer than K instances, else 0. */
  padding: Tensor;
}

/** Equation 1: pᵢ = (1/K) Σₖ sₖⁱ. Gives [E, N, 1, D]. */
export function meanPrototypes({ vectors, padding }: Support): Tensor {
  return weightedPrototypes(softmax(padding), vectors);
}

/** Equation 2: pᵢ = Σₖ αₖⁱ sₖⁱ. Gives [E, N, G, D]. */
export function weightedPrototypes(attention: Tensor, vectors: Tensor): Tensor {
  return matMul(attention, vectors);
}

/** Equation 3: αₖⁱ = softmaxₖ(−(1/|Q|) Σⱼ d(sₖⁱ, qⱼ)), for queries [E, G, Q, D]. Gives [E, N, G, K]. */
export function queryAttention({ vectors, padding }: Support, queries: Tensor): Tensor {
  const [E, N, K, D] = vectors.shape;
  const [, G, Q] = queries.shape;
  const apart = distances(reshape(vectors, [E, N * K, D]), reshape(queries, [E, G * Q, D]));
  const totals = reshape(sumLast(reshape(apart, [E, N * K, G, Q])), [E, N, K, G]);
  return softmax(add(scale(swapAxes(totals, 2, 3), -1 / Q), padding));
}

/** Multiplies vectors by a scalar or a matrix. */
export type Weighting = (vectors: Tensor) => Tensor;

/** Equation 4: pᵢʷ = w₁ pᵢ + w₂ rᵢ. */
export function fusedPrototypes(prototypes: Tensor, relations: Tensor, w1: Weighting, w2: Weighting): Tensor {
  return add(w1(prototypes), w2(relations));
}

export function dotProducts(a: Tensor, b: Tensor): Tensor {
  return matMul(a, b, { right: true });
}

/** The share of ‖a‖² + ‖b‖² that float32 rounding can leave over when a equals b. */
const ROUNDING = 1e-6;

/** ‖aᵢ − bⱼ‖² = ‖aᵢ‖² + ‖bⱼ‖² − 2 aᵢ·bⱼ, which never forms the differences of all pairs. */
export function squaredDistances(a: Tensor, b: Tensor, discount = 0): Tensor {
  const squaredNorms = (vectors: Tensor): Tensor => sumLast(multiply(vectors, vectors));
  const norms = add(squaredNorms(a), swapAxes(squaredNorms(b), b.rank - 2, b.rank - 1));
  return subtract(scale(norms, 1 - discount), scale(dotProducts(a, b), 2));
}

/** Equal vectors are exactly zero apart: the root would magnify any rounding left in the square. */
function distances(a: Tensor, b: Tensor): Tensor {
  return safeSqrt(squaredDistances(a, b, ROUNDING));
}
