// All that the engine asks of a device. Each folder beside this file implements it once.
import type { HostArray, Tensor } from './tensor.ts';

export type Unary = 'square' | 'sqrt' | 'rsqrt' | 'exp' | 'log' | 'erf' | 'sigmoid' | 'tanh' | 'softplus' | 'relu';
/** `equal` gives 1 or 0. */
export type Binary = 'add' | 'sub' | 'mul' | 'div' | 'maximum' | 'equal';
export type Reduction = 'sum' | 'mean' | 'max';

export type Precision = 'float32' | 'bfloat16';

export interface ProductOptions {
  /** Whether to transpose each side. */
  left?: boolean;
  right?: boolean;
  /** Whether the product may be taken in bfloat16, where training asks for that. */
  mixed?: boolean;
}

export interface AdamState {
  weights: Tensor;
  firstMoment: Tensor;
  secondMoment: Tensor;
}

/** The scalars of one AdamW update. Bias correction is already part of `rate` and `epsilon`. */
export interface AdamScalars {
  /** What clipping multiplies the gradient by. Zero discards the gradient, even one that is not finite. */
  clip: Tensor;
  rate: Tensor;
  epsilon: Tensor;
  beta1: Tensor;
  beta2: Tensor;
  /** What weight decay multiplies the weights by, if they decay. */
  shrink?: Tensor;
}

/** Rows with mean 0 and variance 1. `gradient` takes the `saved` tensors, or other references to them. */
export interface Standardised {
  unit: Tensor;
  saved: Tensor[];
  gradient(dUnit: Tensor, saved: Tensor[]): Tensor;
}

/** A place that holds a tensor from one call of a program to the next, such as a parameter. */
export interface Slot {
  value: Tensor;
  /** For a matrix of weights: whether ONNX graphs hold it in 8 bits. */
  int8?: boolean;
}

/** A function of arrays. It may read and replace the values of its slots. */
export interface Program {
  /** What messages call it, such as "the training step". */
  name: string;
  slots: Slot[];
  /** Takes the input with a tensor in place of each host array. */
  compute(input: unknown): Tensor[];
}

/** Every operation gives a new tensor, which the current scope frees. Shapes and axes are already checked and positive. */
export interface Backend {
  /** Whether each operation is finished when it returns, with its result in the computer's own memory. */
  readonly runsOnHost: boolean;
  /** Offered by a backend that compiles whole programs. It computes nothing outside them, and wants few distinct shapes. */
  compile?(program: Program): (input: unknown) => Tensor[];

  /** Offered by a backend that has bfloat16. Sets the precision of `mixed` products, by default the fastest, and gives it. */
  usePrecision?(wanted?: Precision): Precision;
  /** The most memory that has been in use on a card. */
  peakBytes?(): number | undefined;

  upload(array: HostArray): Tensor;
  read(x: Tensor): Promise<Float32Array>;
  fill(shape: number[], value: number): Tensor;

  unary(name: Unary, x: Tensor): Tensor;
  /** Broadcasts as NumPy does. */
  binary(name: Binary, a: Tensor, b: Tensor): Tensor;
  /** `x` where `gate` is positive, and zero elsewhere. They have one shape. */
  wherePositive(x: Tensor, gate: Tensor): Tensor;

  /** Keeps the axes, with size 1, if `keep` is true. */
  reduce(name: Reduction, x: Tensor, axes: number[], keep: boolean): Tensor;
  /** Σ x² / 2 */
  halfSumSquares(x: Tensor): Tensor;
  /** Over the last axis. */
  softmax(x: Tensor): Tensor;
  /** Offered where LayerNorm has a kernel of its own that pays. */
  standardise?(matrix: Tensor, epsilon: number): Standardised;
  /** Offered by a backend that takes no gradients, and so needs none of their parts. */
  layerNorm?(x: Tensor, gain: Tensor, bias: Tensor, epsilon: number): Tensor;
  gelu?(x: Tensor): Tensor;
  /** Over the last two axes. Both sides have the same leading axes. */
  matMul(a: Tensor, b: Tensor, options: ProductOptions): Tensor;

  reshape(x: Tensor, shape: number[]): Tensor;
  transpose(x: Tensor, order: number[]): Tensor;
  concat(parts: Tensor[], axis: number): Tensor;
  split(x: Tensor, sizes: number[], axis: number): Tensor[];
  /** Repeats the axes of size 1. */
  broadcast(x: Tensor, shape: number[]): Tensor;

  /** Gives [...indices.shape, width]. */
  gatherRows(matrix: Tensor, indices: Tensor): Tensor;
  /** Adds each row into the row that `indices` names, of a zero matrix with `rowCount` rows. */
  scatterRows(rows: Tensor, indices: Tensor, rowCount: number): Tensor;

  /** Zero with probability `rate`, else 1 / (1 − rate). It depends only on `site` and the two integers of `key`. */
  dropoutMask(shape: number[], rate: number, key: Tensor, site: number): Tensor;
  /** Frees `state`, so that its memory can be used for the result. */
  adamUpdate(state: AdamState, gradient: Tensor, scalars: AdamScalars): AdamState;
}

/** A faster place than the backend for inference, which takes a moment to start. */
export interface Offload {
  /** The size of batch that suits it, and how many keep it busy. */
  readonly batchTokens: number;
  readonly batchesAtOnce: number;
  /** Says that there is enough work to repay the start, until the result is disposed of. */
  openLargeJob(): Disposable;
  /** Gives undefined where the backend should do the work. */
  run(program: Program, input: unknown): Promise<Float32Array[] | undefined>;
}

/** A process has one backend. Passing it to every function would bury the equations. */
export let backend: Backend;

export let offload: Offload | undefined;
/** The backend that `useBackend` was given, even while another stands in for it. */
let own: Backend;

export function useBackend(chosen: Backend, itsOffload?: Offload): void {
  [backend, own, offload] = [chosen, chosen, itsOffload];
}

/** Lets another backend, such as one that writes a graph, stand in while `compute` runs. */
export function withBackend<Result>(standIn: Backend, compute: () => Result): Result {
  const outer = backend;
  backend = standIn;
  try {
    return compute();
  } finally {
    backend = outer;
  }
}

/** For tensors that are kept for later calls, which a stand-in must not make. */
export function withOwnBackend<Result>(compute: () => Result): Result {
  return withBackend(own, compute);
}
