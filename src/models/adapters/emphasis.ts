// A loss for rare labels, in which a row that has a label counts for more than one that lacks it.
import { binaryCrossEntropy } from '../../engine/losses.ts';
import { add } from '../../engine/ops.ts';
import { type Tensor, tensorOf } from '../../engine/tensors.ts';

/** What a positive row counts for, given the share of rows that are: the root of the odds against, and at least 1. */
export function emphasisOf(share: number): number {
  return Math.sqrt(Math.max(1, (1 - share) / share));
}

/**
 * Counting positives w times multiplies the odds that are learned by w. The loss adds log w to each logit itself, so the
 * model need not, and its outputs remain probabilities.
 */
export function emphasisedLoss(logits: Tensor, targets: number[], emphasis: number[]): Tensor {
  const weights = targets.map((target, index) => (target ? emphasis[index % emphasis.length] : 1));
  return binaryCrossEntropy(
    add(logits, tensorOf(emphasis.map(Math.log), [emphasis.length])),
    tensorOf(targets, logits.shape),
    tensorOf(weights, logits.shape),
  );
}
