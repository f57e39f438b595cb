// Logistic regression with a ridge penalty, for one label. It minimises
//
//     Σᵢ crossEntropy(yᵢ, σ(offsetᵢ + w · xᵢ)) + ½ ‖w‖²
//
// by stochastic dual coordinate ascent (Shalev-Shwartz and Zhang 2013), which has no learning rate to set. It keeps
// w = Σᵢ aᵢ xᵢ, and moves each aᵢ towards its value at the minimum, yᵢ − σ(offsetᵢ + w · xᵢ).
import { range } from '../../collections.ts';
import type { Random } from '../../engine/random.ts';

export interface Observation {
  features: Float32Array;
  /** Its logit where w is 0. */
  offset: number;
  /** 0 or 1. */
  target: number;
}

/** How far any aᵢ may be from where it should be, as a probability. */
const TOLERANCE = 2e-3;

export function fitLogisticRegression(observations: Observation[], width: number, random: Random): Float32Array {
  const weights = new Float32Array(width);
  const duals = new Float64Array(observations.length);
  // The slope of σ is at most ¼, so a step of this size never overshoots.
  const stepSizes = observations.map(({ features }) => 1 / (1 + dot(features, features) / 4));
  const indices = range(observations.length);
  for (let worst = Infinity; worst > TOLERANCE; ) {
    worst = 0;
    for (const index of random.sample(indices, indices.length)) {
      const { features, offset, target } = observations[index];
      const gap = target - sigmoid(offset + dot(weights, features)) - duals[index];
      worst = Math.max(worst, Math.abs(gap));
      if (Math.abs(gap) < TOLERANCE / 4) continue;
      duals[index] += gap * stepSizes[index];
      addScaled(weights, features, gap * stepSizes[index]);
    }
  }
  return weights;
}

export function sigmoid(logit: number): number {
  return 1 / (1 + Math.exp(-logit));
}

export function logit(probability: number): number {
  return Math.log(probability / (1 - probability));
}

/** Most of a fit's time is spent here. Four sums do not wait for each other, which is twice as fast as one. */
export function dot(left: Float32Array, right: Float32Array): number {
  let first = 0;
  let second = 0;
  let third = 0;
  let fourth = 0;
  let index = 0;
  for (const end = left.length - 3; index < end; index += 4) {
    first += left[index] * right[index];
    second += left[index + 1] * right[index + 1];
    third += left[index + 2] * right[index + 2];
    fourth += left[index + 3] * right[index + 3];
  }
  for (; index < left.length; index++) first += left[index] * right[index];
  return first + second + third + fourth;
}

/** Adds `scale` × `values` to `total`, in place. */
export function addScaled(total: Float32Array, values: Float32Array, scale: number): void {
  for (let index = 0; index < total.length; index++) total[index] += scale * values[index];
}
