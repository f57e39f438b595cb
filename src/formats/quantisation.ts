// A matrix in 8 bits: whole numbers, and a scale for each row.
import type { HostTensor } from './tensor-file.ts';

export interface Int8Matrix {
  values: Int8Array;
  scales: Float32Array;
}

/** In a file, a matrix's scales have its name with this ending. */
export const ROW_SCALES = '.row_scales';
const LIMIT = 127;

/**
 * Processors without VNNI add the products of two neighbouring weights in 16 bits, and clip what overflows. So the sum
 * of each such pair is kept within the limit too. Quantising what `dequantise` gives changes nothing.
 */
export function quantise({ shape: [rows, width], data }: HostTensor): Int8Matrix {
  const [values, scales] = [new Int8Array(data.length), new Float32Array(rows)];
  for (let row = 0; row < rows; row++) {
    const [start, end] = [row * width, (row + 1) * width];
    scales[row] = quantiseRow(data.subarray(start, end), values.subarray(start, end));
  }
  return { values, scales };
}

/** Gives the scale. */
function quantiseRow(row: Float32Array, values: Int8Array): number {
  let largest = 0;
  for (let at = 0; at < row.length; at++) {
    if (Math.abs(row[at]) > largest) largest = Math.abs(row[at]);
    if (at % 2 === 1 && Math.abs(row[at - 1] + row[at]) > largest) largest = Math.abs(row[at - 1] + row[at]);
  }
  const factor = LIMIT / (largest || 1);
  for (let at = 0; at < row.length; at++) {
    values[at] = Math.floor(row[at] * factor + 0.5);
    // Both of a pair may have been rounded up.
    if (at % 2 === 1 && values[at - 1] + values[at] > LIMIT) values[at]--;
  }
  return largest / LIMIT;
}

export function dequantise({ values, scales }: Int8Matrix): Float32Array {
  const data = new Float32Array(values);
  const width = data.length / scales.length;
  for (let row = 0; row < scales.length; row++) {
    for (let at = row * width; at < (row + 1) * width; at++) data[at] *= scales[row];
  }
  return data;
}
