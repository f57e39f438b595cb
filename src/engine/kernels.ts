import { constant, type Tensor, tf } from './backend.ts';
import { Random } from './random.ts';

export interface Transposes {
  left?: boolean;
  right?: boolean;
}

/** One AdamW update, with bias correction already folded into `rate` and `epsilon`. */
export interface AdamUpdate {
  rate: number;
  epsilon: number;
  beta1: number;
  beta2: number;
  /** What weight decay multiplies the weights by. */
  shrink: number;
}

export type AdamSlot = 'weights' | 'firstMoment' | 'secondMoment';

/** A tensor of weights with its two moments. */
export interface AdamState {
  /** The caller frees the result before the next update, which can then work in place. */
  read(slot: AdamSlot): Tensor;
  update(gradient: Tensor, update: AdamUpdate): void;
  dispose(): void;
}

/** The operations that are worth doing differently on each backend. Callers free temporaries with `tf.tidy`. */
export interface Kernels {
  /** Whether tensors are in the computer's own memory, as opposed to a GPU's. */
  runsOnHost(): boolean;
  /** Both sides have the same leading dimensions. */
  matMul(left: Tensor, right: Tensor, transposes?: Transposes): Tensor;
  addBias(matrix: Tensor, bias: Tensor): Tensor;
  sumRows(matrix: Tensor): Tensor;
  /** [rows, 1] */
  meanOfEachRow(matrix: Tensor): Tensor;
  /** Σ x² / 2, which is one native call. */
  halfSumSquares(x: Tensor): Tensor;
  gatherRows(matrix: Tensor, indices: Tensor): Tensor;
  /** Adds each row into the row that `indices` names, of a zero matrix with `rowCount` rows. */
  scatterRows(rows: Tensor, indices: Tensor, rowCount: number): Tensor;
  /** `x` where `gate` is positive, and zero elsewhere. */
  wherePositive(x: Tensor, gate: Tensor): Tensor;
  /** Zero with probability `rate`, else 1 / (1 − rate). */
  dropoutMask(shape: number[], rate: number, seed: [number, number]): Tensor;
  adamState(initial: Record<AdamSlot, Tensor>): AdamState;
}

/** Plain TensorFlow.js operations, which every backend has. */
export const portableKernels: Kernels = {
  runsOnHost: () => true,
  // WASM multiplies over ten times slower with a transpose flag than after a transpose.
  matMul: (left, right, transposes = {}) =>
    tf.matMul(transposes.left ? swapLastAxes(left) : left, transposes.right ? swapLastAxes(right) : right),
  addBias: (matrix, bias) => tf.add(matrix, bias),
  sumRows: (matrix) => tf.sum(matrix, 0),
  meanOfEachRow: (matrix) => tf.mean(matrix, 1, true),
  halfSumSquares: (x) => tf.mul(tf.sum(tf.square(x)), constant(0.5)),
  gatherRows: (matrix, indices) => tf.gather(matrix, indices),
  scatterRows: (rows, indices, rowCount) =>
    tf.scatterND(tf.reshape(indices, [-1, 1]), rows, [rowCount, ...rows.shape.slice(1)]),
  wherePositive: (x, gate) => tf.mul(x, tf.step(gate)),
  dropoutMask(shape, rate, seed) {
    const random = new Random(...seed);
    const mask = new Float32Array(tf.util.sizeFromShape(shape)).map(() =>
      random.uniform() < rate ? 0 : 1 / (1 - rate),
    );
    return tf.tensor(mask, shape);
  },
  adamState: portableAdamState,
};

function swapLastAxes(x: Tensor): Tensor {
  const leading = x.shape.slice(2).map((_, axis) => axis);
  return tf.transpose(x, [...leading, x.rank - 1, x.rank - 2]);
}

function portableAdamState(initial: Record<AdamSlot, Tensor>): AdamState {
  const weights = tf.variable(initial.weights);
  const firstMoment = tf.variable(initial.firstMoment);
  const secondMoment = tf.variable(initial.secondMoment);
  const slots = { weights, firstMoment, secondMoment };
  const blend = (average: Tensor, latest: Tensor, beta: number): Tensor =>
    tf.add(tf.mul(average, constant(beta)), tf.mul(latest, constant(1 - beta)));

  return {
    read: (slot) => tf.clone(slots[slot]),
    update(gradient, { rate, epsilon, beta1, beta2, shrink }) {
      firstMoment.assign(blend(firstMoment, gradient, beta1));
      secondMoment.assign(blend(secondMoment, tf.square(gradient), beta2));
      const direction = tf.div(firstMoment, tf.add(tf.sqrt(secondMoment), epsilon));
      weights.assign(tf.sub(tf.mul(weights, shrink), tf.mul(direction, rate)));
    },
    dispose: () => tf.dispose(slots),
  };
}
