// TensorFlow's random numbers cost more than all the rest of dropout. So one number decides eight entries: it picks a
// row from a table, in which each way that they can fall has as many rows as its probability calls for.
import { range } from '../../collections.ts';
import { constant, kernels, type Tensor, tf } from '../backend.ts';
import { integers, rawOp } from './raw-ops.ts';

/** Probabilities are rounded to multiples of 1 / ROWS. At a rate of 1/10, that leaves those of single entries exact. */
const ROWS = 60_000;
const WIDTHS = [8, 4, 2, 1];

const tables = new Map<string, Tensor>();

export function nativeDropoutMask(shape: number[], rate: number, seed: [number, number]): Tensor {
  const size = tf.util.sizeFromShape(shape);
  const width = WIDTHS.find((each) => size % each === 0) as number;
  const key = `${rate} ${width}`;
  const table = tables.get(key) ?? tf.keep(tf.tensor(outcomes(rate, width), [ROWS, width]));
  tables.set(key, table);
  const picks = rawOp('StatelessRandomUniformInt', [
    integers([size / width]),
    integers(seed),
    constant(0, 'int32'),
    constant(ROWS, 'int32'),
  ]);
  return tf.reshape(kernels.gatherRows(table, picks), shape);
}

/**
 * The table, [ROWS, width]. Rows that agree in the earlier columns are kept together in `order`, and the next column
 * drops entries at even steps along it. So each such group loses its share, to within one row.
 */
export function outcomes(rate: number, width: number): Float32Array {
  const values = new Float32Array(ROWS * width);
  const drops = (place: number): boolean => Math.round((place + 1) * rate) > Math.round(place * rate);
  let order = range(ROWS);
  for (const column of range(width)) {
    const [dropped, kept] = [true, false].map((side) => order.filter((_, place) => drops(place) === side));
    for (const row of kept) values[row * width + column] = 1 / (1 - rate);
    order = dropped.concat(kept);
  }
  return values;
}
