// Differentiable arithmetic and changes of shape.
import { range } from '../collections.ts';
import { primitive, primitiveWithResults } from './autograd.ts';
import { backend, type ProductOptions } from './backend.ts';
import * as raw from './raw.ts';
import type { Tensor } from './tensor.ts';

/** Undoes broadcasting: sums a gradient down to the shape of the operand that it belongs to. */
export function unbroadcast(gradient: Tensor, shape: number[]): Tensor {
  const added = gradient.rank - shape.length;
  const axes = range(gradient.rank).filter((axis) => gradient.shape[axis] !== (shape[axis - added] ?? 1));
  return raw.reshape(raw.sum(gradient, axes), shape);
}

export function add(a: Tensor, b: Tensor): Tensor {
  return primitive([a, b], () => ({
    value: raw.add(a, b),
    backward: (dy) => [() => unbroadcast(dy, a.shape), () => unbroadcast(dy, b.shape)],
  }));
}

export function subtract(a: Tensor, b: Tensor): Tensor {
  return primitive([a, b], () => ({
    value: raw.sub(a, b),
    backward: (dy) => [() => unbroadcast(dy, a.shape), () => raw.mul(unbroadcast(dy, b.shape), -1)],
  }));
}

export function multiply(a: Tensor, b: Tensor): Tensor {
  return primitive([a, b], (save) => {
    const [left, right] = [save(a, b), save(b, a)];
    return {
      value: raw.mul(a, b),
      backward: (dy) => [() => unbroadcast(raw.mul(dy, right), a.shape), () => unbroadcast(raw.mul(dy, left), b.shape)],
    };
  });
}

/** Multiplies by a number that is the same at every step. */
export function scale(x: Tensor, factor: number): Tensor {
  return multiply(x, raw.constant(factor));
}

/** The matrix product over the last two axes. Leading axes must be equal. */
export function matMul(a: Tensor, b: Tensor, { left = false, right = false, mixed }: ProductOptions = {}): Tensor {
  const product = (x: Tensor, transposeX: boolean, y: Tensor, transposeY: boolean): Tensor =>
    raw.matMul(x, y, { left: transposeX, right: transposeY, mixed });
  return primitive([a, b], (save) => {
    const [savedA, savedB] = [save(a, b), save(b, a)];
    return {
      value: product(a, left, b, right),
      backward: (dy) => [
        () => (left ? product(savedB, right, dy, true) : product(dy, false, savedB, !right)),
        () => (right ? product(dy, true, savedA, left) : product(savedA, !left, dy, false)),
      ],
    };
  });
}

/** Sums over the last axis, and keeps it with size 1. */
export function sumLast(x: Tensor): Tensor {
  return primitive([x], () => ({ value: raw.sumLast(x), backward: (dy) => [() => backend.broadcast(dy, x.shape)] }));
}

export function sumSquares(x: Tensor): Tensor {
  return primitive([x], (save) => {
    const input = save(x);
    return { value: raw.mul(backend.halfSumSquares(x), 2), backward: (dy) => [() => raw.mul(input, raw.mul(dy, 2))] };
  });
}

/** √x, with value and gradient zero where x ≤ 0: a distance of zero must not give an infinite gradient. */
export function safeSqrt(x: Tensor): Tensor {
  return primitive([x], (save) => {
    const root = raw.sqrt(raw.relu(x));
    const saved = save(root);
    const slope = (): Tensor => raw.div(0.5, raw.maximum(saved, 1e-20));
    return { value: root, backward: (dy) => [() => raw.mul(backend.wherePositive(dy, saved), slope())] };
  });
}

/** x / ‖x‖, over the last axis. */
export function unitVectors(x: Tensor): Tensor {
  return primitive([x], (save) => {
    const inverseNorm = save(raw.rsqrt(raw.add(raw.sumLast(raw.square(x)), 1e-12)));
    const value = raw.mul(x, inverseNorm);
    const unit = save(value);
    const along = (dy: Tensor): Tensor => raw.mul(unit, raw.sumLast(raw.mul(dy, unit)));
    return { value, backward: (dy) => [() => raw.mul(raw.sub(dy, along(dy)), inverseNorm)] };
  });
}

export function reshape(x: Tensor, shape: number[]): Tensor {
  return primitive([x], () => ({ value: raw.reshape(x, shape), backward: (dy) => [() => raw.reshape(dy, x.shape)] }));
}

export function transpose(x: Tensor, order: number[]): Tensor {
  const inverse = order.map((_, axis) => order.indexOf(axis));
  return primitive([x], () => ({
    value: backend.transpose(x, order),
    backward: (dy) => [() => backend.transpose(dy, inverse)],
  }));
}

export function swapAxes(x: Tensor, first: number, second: number): Tensor {
  return transpose(x, range(x.rank).with(first, second).with(second, first));
}

export function concat(parts: Tensor[], axis: number): Tensor {
  const sizes = parts.map((part) => part.shape[axis]);
  return primitive(parts, () => ({
    value: raw.concat(parts, axis),
    backward: (dy) => raw.split(dy, sizes, axis).map((gradient) => () => gradient),
  }));
}

export function split(x: Tensor, sizes: number[], axis = 0): Tensor[] {
  return primitiveWithResults([x], () => ({
    value: raw.split(x, sizes, axis),
    backward: (dys) => [() => raw.concat(dys, axis)],
  }));
}

export function sliceRows(x: Tensor, start: number, count = x.shape[0] - start): Tensor {
  const sizes = [start, count, x.shape[0] - start - count].filter((size) => size > 0);
  return split(x, sizes)[start > 0 ? 1 : 0];
}

/** `rows` is a list of indices. */
export function gatherRows(matrix: Tensor, rows: Tensor): Tensor {
  return primitive([matrix], (save) => {
    const indices = save(rows);
    return { value: backend.gatherRows(matrix, rows), backward: (dy) => [() => ({ rows: dy, indices })] };
  });
}

/**
 * Puts the vectors of `x`, of `width` values each, in the order and shape of `indices`. `inverse` says where each one
 * went, which makes the gradient a gather too. A vector that is repeated gets only the gradient of that place.
 */
export function permuteVectors(x: Tensor, width: number, indices: Tensor, inverse: Tensor): Tensor {
  const gather = (vectors: Tensor, order: Tensor): Tensor =>
    backend.gatherRows(raw.reshape(vectors, [-1, width]), order);
  return primitive([x], (save) => {
    const back = save(inverse);
    return { value: gather(x, indices), backward: (dy) => [() => raw.reshape(gather(dy, back), x.shape)] };
  });
}

/** 1 where the two are equal, and 0 elsewhere. It has no gradient. */
export function equal(a: Tensor, b: Tensor): Tensor {
  return raw.equal(a, b);
}

/** 1 where a ≥ b, and 0 elsewhere. It has no gradient. */
export function atLeast(a: Tensor, b: Tensor): Tensor {
  return raw.equal(raw.maximum(a, b), a);
}

export function filled(shape: number[], value: number): Tensor {
  return backend.fill(shape, value);
}
