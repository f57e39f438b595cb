// Each loss is a weighted sum. The weights make it a mean over real rows, and are zero for padding.
import { primitive } from './autograd.ts';
import * as raw from './raw.ts';
import type { Tensor } from './tensor.ts';

/** Cross-entropy: −Σ targets · log softmax(logits). A row of targets holds the row's weight at its label. */
export function crossEntropy(logits: Tensor, targets: Tensor): Tensor {
  return primitive([logits], (save) => {
    const shifted = raw.sub(logits, raw.maxLast(logits));
    const logProbabilities = raw.sub(shifted, raw.log(raw.sumLast(raw.exp(shifted))));
    const errors = save(raw.sub(raw.mul(raw.exp(logProbabilities), raw.sumLast(targets)), targets));
    return {
      value: raw.mul(raw.sum(raw.mul(targets, logProbabilities)), -1),
      backward: (dy) => [() => raw.mul(errors, dy)],
    };
  });
}

/** Binary cross-entropy on logits x and targets y: Σ w (softplus(x) − x y). */
export function binaryCrossEntropy(logits: Tensor, targets: Tensor, weights: Tensor): Tensor {
  return primitive([logits], (save) => {
    const errors = save(raw.mul(raw.sub(raw.sigmoid(logits), targets), weights));
    return {
      value: raw.sum(raw.mul(raw.sub(raw.softplus(logits), raw.mul(logits, targets)), weights)),
      backward: (dy) => [() => raw.mul(errors, dy)],
    };
  });
}
