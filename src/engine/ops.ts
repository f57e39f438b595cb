// Differentiable arithmetic and changes of shape.
import { primitive, primitiveWithResults } from './autograd.ts';
import { constant, kernels, type Tensor, tf } from './backend.ts';
import type { Transposes } from './kernels.ts';

/** Undoes broadcasting: sums a gradient down to the shape of the operand that it belongs to. */
function unbroadcast(gradient: Tensor, shape: number[]): Tensor {
  if (tf.util.arraysEqual(gradient.shape, shape)) return gradient;
  const axes = tf.backend_util.getReductionAxes(shape, gradient.shape);
  return tf.reshape(axes.length > 0 ? tf.sum(gradient, axes) : gradient, shape);
}

export function add(a: Tensor, b: Tensor): Tensor {
  return primitive([a, b], () => ({
    value: tf.add(a, b),
    backward: (dy) => [() => unbroadcast(dy, a.shape), () => unbroadcast(dy, b.shape)],
  }));
}

export function subtract(a: Tensor, b: Tensor): Tensor {
  return primitive([a, b], () => ({
    value: tf.sub(a, b),
    backward: (dy) => [() => unbroadcast(dy, a.shape), () => tf.neg(unbroadcast(dy, b.shape))],
  }));
}

export function multiply(a: Tensor, b: Tensor): Tensor {
  return primitive([a, b], (save) => {
    const [left, right] = [save(a, b), save(b, a)];
    return {
      value: tf.mul(a, b),
      backward: (dy) => [() => unbroadcast(tf.mul(dy, right), a.shape), () => unbroadcast(tf.mul(dy, left), b.shape)],
    };
  });
}

/** Multiplies by a number that is the same at every step. */
export function scale(x: Tensor, factor: number): Tensor {
  return multiply(x, constant(factor));
}

/** The matrix product over the last two axes. Leading axes must be equal. */
export function matMul(a: Tensor, b: Tensor, { left = false, right = false }: Transposes = {}): Tensor {
  return primitive([a, b], (save) => {
    const [savedA, savedB] = [save(a, b), save(b, a)];
    return {
      value: kernels.matMul(a, b, { left, right }),
      backward: (dy) => [
        () =>
          left
            ? kernels.matMul(savedB, dy, { left: right, right: true })
            : kernels.matMul(dy, savedB, { right: !right }),
        () =>
          right ? kernels.matMul(dy, savedA, { left: true, right: left }) : kernels.matMul(savedA, dy, { left: !left }),
      ],
    };
  });
}

/** Sums over the last axis, and keeps it with size 1. */
export function sumLast(x: Tensor): Tensor {
  return primitive([x], () => ({
    value: tf.sum(x, -1, true),
    backward: (dy) => [
      () =>
        tf.tile(
          dy,
          x.shape.map((size, axis) => size / dy.shape[axis]),
        ),
    ],
  }));
}

export function sumSquares(x: Tensor): Tensor {
  return primitive([x], (save) => {
    const input = save(x);
    const value = tf.mul(kernels.halfSumSquares(x), constant(2));
    return { value, backward: (dy) => [() => tf.mul(input, tf.mul(dy, constant(2)))] };
  });
}

/** √x, with value and gradient zero where x ≤ 0: a distance of zero must not give an infinite gradient. */
export function safeSqrt(x: Tensor): Tensor {
  return primitive([x], (save) => {
    const root = tf.sqrt(tf.relu(x));
    const saved = save(root);
    const slope = (): Tensor => tf.div(constant(0.5), tf.maximum(saved, constant(1e-20)));
    return { value: root, backward: (dy) => [() => tf.mul(kernels.wherePositive(dy, saved), slope())] };
  });
}

/** x / ‖x‖, over the last axis. */
export function unitVectors(x: Tensor): Tensor {
  return primitive([x], (save) => {
    const inverseNorm = save(tf.rsqrt(tf.add(tf.sum(tf.square(x), -1, true), constant(1e-12))));
    const value = tf.mul(x, inverseNorm);
    const unit = save(value);
    const along = (dy: Tensor): Tensor => tf.mul(unit, tf.sum(tf.mul(dy, unit), -1, true));
    return { value, backward: (dy) => [() => tf.mul(tf.sub(dy, along(dy)), inverseNorm)] };
  });
}

export function reshape(x: Tensor, shape: number[]): Tensor {
  return primitive([x], () => ({ value: tf.reshape(x, shape), backward: (dy) => [() => tf.reshape(dy, x.shape)] }));
}

export function swapAxes(x: Tensor, first: number, second: number): Tensor {
  const order = x.shape
    .map((_, axis) => axis)
    .with(first, second)
    .with(second, first);
  return primitive([x], () => ({ value: tf.transpose(x, order), backward: (dy) => [() => tf.transpose(dy, order)] }));
}

export function concat(parts: Tensor[], axis: number): Tensor {
  const sizes = parts.map((part) => part.shape[axis]);
  return primitive(parts, () => ({
    value: tf.concat(parts, axis),
    backward: (dy) => tf.split(dy, sizes, axis).map((gradient) => () => gradient),
  }));
}

/** Cuts along the first axis. */
export function split(x: Tensor, sizes: number[]): Tensor[] {
  return primitiveWithResults([x], () => ({ value: tf.split(x, sizes), backward: (dys) => [() => tf.concat(dys)] }));
}

export function gatherRows(matrix: Tensor, rows: Int32Array | number[]): Tensor {
  return primitive([matrix], (save) => {
    const indices = save(tf.tensor1d(rows, 'int32'));
    return {
      value: kernels.gatherRows(matrix, indices),
      backward: (dy) => [() => ({ rows: dy, indices })],
    };
  });
}
