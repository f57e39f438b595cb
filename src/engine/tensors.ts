import { type Tensor, tf } from './backend.ts';

export type { Tensor };

export function tensorOf(values: Float32Array | number[], shape: number[]): Tensor {
  return tf.tensor(values, shape, 'float32');
}

export function filled(shape: number[], value: number): Tensor {
  return tf.fill(shape, value, 'float32');
}

/** Frees every tensor that `compute` makes, except those that it returns. */
export function scope<Result extends Tensor | Tensor[]>(compute: () => Result): Result {
  return tf.tidy(compute);
}

/** Runs `compute`, brings its results to the host, and frees everything. */
export async function readAll(compute: () => Tensor[]): Promise<Float32Array[]> {
  const results = scope(compute);
  try {
    return await Promise.all(results.map((result) => result.data<'float32'>()));
  } finally {
    tf.dispose(results);
  }
}

export async function read(compute: () => Tensor): Promise<Float32Array> {
  const [values] = await readAll(() => [compute()]);
  return values;
}

export function identity(size: number): Tensor {
  return tf.diag(filled([size], 1));
}

/** A reference to a tensor that outlives every scope. The caller frees it. */
export function retain(tensor: Tensor): Tensor {
  return tf.keep(tf.clone(tensor));
}
