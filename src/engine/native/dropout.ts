// TensorFlow's random numbers cost more than all the rest of dropout. So one number decides several entries: it picks a
// row from a table of every way in which they can fall. At a rate of 1/10, four entries are the digits of a number below
// 10,000, and a zero digit drops its entry.
import { range } from '../../collections.ts';
import { type Tensor, tf } from '../backend.ts';
import { integers, rawOp } from './raw-ops.ts';

/** A rate that is no fraction with a smaller denominator is rounded to a multiple of 1 / MAX_ROWS. */
const MAX_ROWS = 2 ** 16;

const tables = new Map<string, Tensor>();

export function nativeDropoutMask(shape: number[], rate: number, seed: [number, number]): Tensor {
  const size = tf.util.sizeFromShape(shape);
  const key = `${rate} ${size % 4}`;
  const table = tables.get(key) ?? tf.keep(outcomes(rate, size));
  tables.set(key, table);
  const [rows, width] = table.shape;
  const picks = rawOp('StatelessRandomUniformInt', [[size / width], seed, 0, rows].map(integers));
  return tf.reshape(rawOp('GatherV2', [table, picks, integers(0)]), shape);
}

/** Equally likely rows of independent entries, of a width that divides `size`. */
function outcomes(rate: number, size: number): Tensor {
  const isWhole = (value: number): boolean => Math.abs(value - Math.round(value)) < 1e-9;
  const base = range(MAX_ROWS).find((each) => each > 0 && isWhole(each * rate)) ?? MAX_ROWS;
  const width = [4, 2].find((each) => size % each === 0 && base ** each <= MAX_ROWS) ?? 1;
  const values = new Float32Array(base ** width * width).map((_, index) => {
    const digit = Math.floor(Math.floor(index / width) / base ** (index % width)) % base;
    return digit < Math.round(base * rate) ? 0 : 1 / (1 - rate);
  });
  return tf.tensor(values, [base ** width, width]);
}
