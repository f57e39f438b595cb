import { primitive } from './autograd.ts';
import { type Tensor, tf } from './backend.ts';

/** The mean over rows of −log softmax(logits)[label]. */
export function crossEntropy(logits: Tensor, labels: number[]): Tensor {
  const classCount = logits.size / labels.length;
  const oneHot = new Float32Array(logits.size);
  labels.forEach((label, row) => {
    oneHot[row * classCount + label] = 1;
  });
  return primitive([logits], (save) => {
    const targets = tf.tensor(oneHot, logits.shape);
    const shifted = tf.sub(logits, tf.max(logits, -1, true));
    const logProbabilities = tf.sub(shifted, tf.log(tf.sum(tf.exp(shifted), -1, true)));
    const errors = save(tf.sub(tf.exp(logProbabilities), targets));
    return {
      value: tf.div(tf.sum(tf.mul(targets, logProbabilities)), -labels.length),
      backward: (dy) => [() => tf.mul(errors, tf.div(dy, labels.length))],
    };
  });
}

/** The mean over all entries of w (softplus(x) − x y), which is binary cross-entropy on logits x and targets y. */
export function binaryCrossEntropy(logits: Tensor, targets: Tensor, weights?: Tensor): Tensor {
  const weighted = (entries: Tensor): Tensor => (weights ? tf.mul(entries, weights) : entries);
  return primitive([logits], (save) => {
    const errors = save(weighted(tf.sub(tf.sigmoid(logits), targets)));
    return {
      value: tf.mean(weighted(tf.sub(tf.softplus(logits), tf.mul(logits, targets)))),
      backward: (dy) => [() => tf.mul(errors, tf.div(dy, logits.size))],
    };
  });
}
