// What the WASM and WebGPU backends share: both run on TensorFlow.js's kernels.
import tf from '@tensorflow/tfjs-core';
import type { AdamScalars, AdamState, Backend, Binary, ProductOptions, Reduction, Unary } from '../backend.ts';
import { type HostArray, Tensor } from '../tensor.ts';

export function unwrap(x: Tensor): tf.Tensor {
  return x.handle as tf.Tensor;
}

export function wrap(result: tf.Tensor): Tensor {
  return Tensor.wrap(result.shape, result, () => result.dispose());
}

export abstract class TfjsBackend implements Backend {
  abstract readonly runsOnHost: boolean;
  abstract matMul(a: Tensor, b: Tensor, options: ProductOptions): Tensor;
  abstract scatterRows(rows: Tensor, indices: Tensor, rowCount: number): Tensor;
  abstract dropoutMask(shape: number[], rate: number, key: Tensor, site: number): Tensor;
  abstract adamUpdate(state: AdamState, gradient: Tensor, scalars: AdamScalars): AdamState;

  upload({ values, shape }: HostArray): Tensor {
    return wrap(tf.tensor(values, shape));
  }

  read(x: Tensor): Promise<Float32Array> {
    return unwrap(x).data<'float32'>();
  }

  fill(shape: number[], value: number): Tensor {
    return wrap(tf.fill(shape, value, 'float32'));
  }

  unary(name: Unary, x: Tensor): Tensor {
    return wrap(tf[name](unwrap(x)));
  }

  binary(name: Binary, a: Tensor, b: Tensor): Tensor {
    if (name !== 'equal') return wrap(tf[name](unwrap(a), unwrap(b)));
    return wrap(tf.tidy(() => tf.cast(tf.equal(unwrap(a), unwrap(b)), 'float32')));
  }

  wherePositive(x: Tensor, gate: Tensor): Tensor {
    return wrap(tf.tidy(() => tf.where(tf.greater(unwrap(gate), 0), unwrap(x), tf.zeros(x.shape))));
  }

  reduce(name: Reduction, x: Tensor, axes: number[], keep: boolean): Tensor {
    return wrap(tf[name](unwrap(x), axes, keep));
  }

  /** Rows are summed first, because one long sum is too inexact for a whole embedding table. */
  halfSumSquares(x: Tensor): Tensor {
    return wrap(tf.tidy(() => tf.mul(tf.sum(tf.sum(tf.square(unwrap(x)), -1)), 0.5)));
  }

  softmax(x: Tensor): Tensor {
    return wrap(tf.softmax(unwrap(x)));
  }

  reshape(x: Tensor, shape: number[]): Tensor {
    return wrap(tf.reshape(unwrap(x), shape));
  }

  transpose(x: Tensor, order: number[]): Tensor {
    return wrap(tf.transpose(unwrap(x), order));
  }

  concat(parts: Tensor[], axis: number): Tensor {
    return wrap(tf.concat(parts.map(unwrap), axis));
  }

  split(x: Tensor, sizes: number[], axis: number): Tensor[] {
    return tf.split(unwrap(x), sizes, axis).map(wrap);
  }

  broadcast(x: Tensor, shape: number[]): Tensor {
    return wrap(tf.broadcastTo(unwrap(x), shape));
  }

  gatherRows(matrix: Tensor, indices: Tensor): Tensor {
    return wrap(tf.gather(unwrap(matrix), unwrap(indices)));
  }
}
