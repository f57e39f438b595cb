// One category's targets, and the weight of each in the loss.
import { floats, type HostArray } from '../../engine/tensor.ts';

export interface Targets {
  /** [texts, outputs]: 0 or 1. */
  truth: HostArray;
  /** [texts, outputs]. They make the loss a mean, and are zero for padding. */
  weights: HostArray;
  /**
   * [outputs], to add to the logits. Counting positives w times multiplies the odds that are learned by w. The loss adds
   * log w itself, so the model need not, and its outputs remain probabilities.
   */
  shifts?: HostArray;
}

/** What a row that has a rare label counts for, given the share of rows that do: the root of the odds against, at least 1. */
export function positiveWeight(share: number): number {
  return Math.sqrt(Math.max(1, (1 - share) / share));
}

/** `share` is the category's share of the loss. */
export function collateTargets(
  rows: number[][],
  shape: [number, number],
  share: number,
  positiveWeights?: number[],
): Targets {
  const [texts, outputs] = shape;
  const [truth, weights] = [new Float32Array(texts * outputs), new Float32Array(texts * outputs)];
  const unit = share / (rows.length * rows[0].length);
  for (const [row, targets] of rows.entries()) {
    truth.set(targets, row * outputs);
    weights.set(
      targets.map((target, label) => unit * (target ? (positiveWeights?.[label] ?? 1) : 1)),
      row * outputs,
    );
  }
  const shifts = positiveWeights && floats(positiveWeights.map(Math.log));
  return { truth: floats(truth, shape), weights: floats(weights, shape), shifts };
}
