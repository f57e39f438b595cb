// The backend's operations in a handier form. The tape does not record them: primitives are built from these.
import { countElements } from '../collections.ts';
import { type Binary, backend, type ProductOptions, type Reduction, type Unary, withOwnBackend } from './backend.ts';
import { scope, type Tensor } from './tensor.ts';

/** A number must be the same at every step, because it is kept for good and compiled into programs. */
type Operand = Tensor | number;

const constants = new Map<number, Tensor>();

export function constant(value: number): Tensor {
  if (!constants.has(value))
    scope(() => void constants.set(value, withOwnBackend(() => backend.fill([], value)).retain()));
  return constants.get(value) as Tensor;
}

const toTensor = (operand: Operand): Tensor => (typeof operand === 'number' ? constant(operand) : operand);

function binary(name: Binary): (a: Operand, b: Operand) => Tensor {
  return (a, b) => backend.binary(name, toTensor(a), toTensor(b));
}

function unary(name: Unary): (x: Tensor) => Tensor {
  return (x) => backend.unary(name, x);
}

/** Reduces the last axis, and keeps it with size 1. */
function overLastAxis(name: Reduction): (x: Tensor) => Tensor {
  return (x) => backend.reduce(name, x, [x.rank - 1], true);
}

export const [add, sub, mul, div, maximum, equal] = (['add', 'sub', 'mul', 'div', 'maximum', 'equal'] as const).map(
  binary,
);
export const [square, sqrt, rsqrt, exp, log] = (['square', 'sqrt', 'rsqrt', 'exp', 'log'] as const).map(unary);
export const [erf, sigmoid, tanh, softplus, relu] = (['erf', 'sigmoid', 'tanh', 'softplus', 'relu'] as const).map(
  unary,
);
export const [sumLast, meanLast, maxLast] = (['sum', 'mean', 'max'] as const).map(overLastAxis);

/** Sums over `axes`, by default all, and drops them. */
export function sum(x: Tensor, axes: number[] = [...x.shape.keys()]): Tensor {
  return axes.length > 0 ? backend.reduce('sum', x, axes, false) : x.view();
}

export function matMul(a: Tensor, b: Tensor, options: ProductOptions = {}): Tensor {
  return backend.matMul(a, b, options);
}

/** One size may be −1, which stands for whatever is left. */
export function reshape(x: Tensor, shape: number[]): Tensor {
  const sizes = shape.map((size) => (size === -1 ? x.size / -countElements(shape) : size));
  return sameShape(sizes, x.shape) ? x.view() : backend.reshape(x, sizes);
}

export function concat(parts: Tensor[], axis = 0): Tensor {
  return parts.length === 1 ? parts[0].view() : backend.concat(parts, axis);
}

export function split(x: Tensor, sizes: number[], axis = 0): Tensor[] {
  return sizes.length === 1 ? [x.view()] : backend.split(x, sizes, axis);
}

export function sameShape(a: number[], b: number[]): boolean {
  return a.length === b.length && a.every((size, axis) => size === b[axis]);
}
