import { needsGradient, primitive } from './autograd.ts';
import { constant, kernels, type Tensor, tf } from './backend.ts';

/** An elementwise function. Its slope is formed at once, so that it is the only tensor saved. */
function elementwise(x: Tensor, evaluate: () => { value: Tensor; slope(): Tensor }): Tensor {
  return primitive([x], (save) => {
    const { value, slope } = evaluate();
    const slopes = needsGradient(x) ? [save(slope())] : [];
    return { value, backward: (dy) => slopes.map((saved) => () => tf.mul(dy, saved)) };
  });
}

/** x Φ(x), the exact form. */
export function gelu(x: Tensor): Tensor {
  return elementwise(x, () => {
    const t = tf.mul(x, constant(Math.SQRT1_2));
    // These are the widest tensors of a layer, so their temporaries go at once.
    const cumulative = tf.tidy(() => tf.add(tf.mul(tf.erf(t), constant(0.5)), constant(0.5)));
    const density = (): Tensor => tf.tidy(() => tf.exp(tf.sub(constant(-Math.log(2 * Math.PI) / 2), tf.square(t))));
    return { value: tf.mul(x, cumulative), slope: () => tf.add(cumulative, tf.mul(x, density())) };
  });
}

/** x σ(x) */
export function swish(x: Tensor): Tensor {
  return elementwise(x, () => {
    const gate = tf.sigmoid(x);
    const value = tf.mul(x, gate);
    return { value, slope: () => tf.add(gate, tf.mul(value, tf.sub(constant(1), gate))) };
  });
}

export function tanh(x: Tensor): Tensor {
  return elementwise(x, () => {
    const value = tf.tanh(x);
    return { value, slope: () => tf.sub(constant(1), tf.square(value)) };
  });
}

export function relu(x: Tensor): Tensor {
  return primitive([x], (save) => {
    const value = tf.relu(x);
    const gate = save(value);
    return { value, backward: (dy) => [() => kernels.wherePositive(dy, gate)] };
  });
}

/** Over the last axis. */
export function softmax(x: Tensor): Tensor {
  return primitive([x], (save) => {
    const value = tf.softmax(x);
    const p = save(value);
    return { value, backward: (dy) => [() => tf.mul(p, tf.sub(dy, tf.sum(tf.mul(dy, p), -1, true)))] };
  });
}

/**
 * dropout(softmax(scale · scores + mask)), in one piece so that only two of its five large tensors are saved.
 * `drop` must multiply each entry by a number that does not depend on it.
 */
export function attentionWeights(scores: Tensor, scale: number, mask: Tensor, drop: (p: Tensor) => Tensor): Tensor {
  return primitive([scores], (save) => {
    const undropped = tf.tidy(() => tf.softmax(tf.add(tf.mul(scores, constant(scale)), mask)));
    const value = drop(undropped);
    const [p, dropped] = [save(undropped), save(value)];
    const scoreGradient = (weighted: Tensor): Tensor => tf.sub(weighted, tf.mul(p, tf.sum(weighted, -1, true)));
    return { value, backward: (dy) => [() => tf.mul(scoreGradient(tf.mul(dy, dropped)), constant(scale))] };
  });
}

/** Added to a score, it makes softmax give that entry exactly zero. */
export const MASKED = -1e9;
