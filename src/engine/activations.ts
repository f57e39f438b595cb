import { needsGradient, primitive } from './autograd.ts';
import { backend } from './backend.ts';
import { unbroadcast } from './ops.ts';
import * as raw from './raw.ts';
import { scope, type Tensor } from './tensor.ts';

/** Added to a score, it makes softmax give that entry exactly zero. */
export const MASKED = -1e9;

/** An elementwise function. Its slope is formed at once, so that it is the only tensor saved. */
function elementwise(x: Tensor, evaluate: () => { value: Tensor; slope(): Tensor }): Tensor {
  return primitive([x], (save) => {
    const { value, slope } = evaluate();
    const slopes = needsGradient(x) ? [save(slope())] : [];
    return { value, backward: (dy) => slopes.map((saved) => () => raw.mul(dy, saved)) };
  });
}

/** The exact GELU: x Φ(x). */
export function gelu(x: Tensor): Tensor {
  if (backend.gelu) return backend.gelu(x);
  return elementwise(x, () => {
    const t = raw.mul(x, Math.SQRT1_2);
    // These are the widest tensors of a layer, so their temporaries are freed at once.
    const cumulative = scope(() => raw.add(raw.mul(raw.erf(t), 0.5), 0.5));
    const density = (): Tensor => scope(() => raw.exp(raw.sub(-Math.log(2 * Math.PI) / 2, raw.square(t))));
    return { value: raw.mul(x, cumulative), slope: () => raw.add(cumulative, raw.mul(x, density())) };
  });
}

/** Swish: x σ(x). */
export function swish(x: Tensor): Tensor {
  return elementwise(x, () => {
    const gate = raw.sigmoid(x);
    const value = raw.mul(x, gate);
    return { value, slope: () => raw.add(gate, raw.mul(value, raw.sub(1, gate))) };
  });
}

export function tanh(x: Tensor): Tensor {
  return elementwise(x, () => {
    const value = raw.tanh(x);
    return { value, slope: () => raw.sub(1, raw.square(value)) };
  });
}

export function relu(x: Tensor): Tensor {
  return primitive([x], (save) => {
    const value = raw.relu(x);
    const gate = save(value);
    return { value, backward: (dy) => [() => backend.wherePositive(dy, gate)] };
  });
}

/** Over the last axis. */
export function softmax(x: Tensor): Tensor {
  return primitive([x], (save) => {
    const value = backend.softmax(x);
    const p = save(value);
    return { value, backward: (dy) => [() => raw.mul(p, raw.sub(dy, raw.sumLast(raw.mul(dy, p))))] };
  });
}

/**
 * dropout(softmax(scale · scores + bias)), in one piece so that only two of its five large tensors are saved.
 * `drop` must multiply each entry by a number that does not depend on it.
 */
export function attentionWeights(scores: Tensor, scale: number, bias: Tensor, drop: (p: Tensor) => Tensor): Tensor {
  return primitive([scores, bias], (save) => {
    const undropped = scope(() => backend.softmax(raw.add(raw.mul(scores, scale), bias)));
    const value = drop(undropped);
    const [p, dropped] = [save(undropped), save(value)];
    return {
      value,
      backward(dy) {
        const weighted = raw.mul(dy, dropped);
        const dLogits = raw.sub(weighted, raw.mul(p, raw.sumLast(weighted)));
        return [() => raw.mul(dLogits, scale), () => unbroadcast(dLogits, bias.shape)];
      },
    };
  });
}
