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
    let largest = 0;
    for (let at = start; at < end; at += 2) {
      const next = at + 1 < end ? data[at + 1] : 0;
      largest = Math.max(largest, Math.abs(data[at]), Math.abs(next), Math.abs(data[at] + next));
    }
    scales[row] = largest / LIMIT;
    const factor = LIMIT / (largest || 1);
    for (let at = start; at < end; at += 2) {
      const first = Math.floor(data[at] * factor + 0.5);
      values[at] = first;
      if (at + 1 === end) break;
      values[at + 1] = Math.min(LIMIT - first, Math.max(-LIMIT - first, Math.floor(data[at + 1] * factor + 0.5)));
    }
  }
  return { values, scales };
}

export function dequantise({ values, scales }: Int8Matrix): Float32Array {
  const data = new Float32Array(values);
  const width = data.length / scales.length;
  for (let row = 0; row < scales.length; row++) {
    for (let at = row * width; at < (row + 1) * width; at++) data[at] *= scales[row];
  }
  return data;
}
