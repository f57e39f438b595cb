import { countElements } from '../collections.ts';
import { UserError } from '../errors.ts';
import type { FileBytes } from './file-bytes.ts';
import { dequantise, ROW_SCALES } from './quantisation.ts';
import type { HostTensor, RowRange, TensorFile } from './tensor-file.ts';

/** The size of each element type, under its safetensors name. */
export const ELEMENT_BYTES = {
  ...{ F64: 8, F32: 4, F16: 2, BF16: 2 },
  ...{ I64: 8, I32: 4, I16: 2, I8: 1, U64: 8, U32: 4, U16: 2, U8: 1, BOOL: 1 },
};

export type ElementType = keyof typeof ELEMENT_BYTES;

/** Where a tensor lies in a file. */
export interface StoredTensor {
  type: ElementType;
  shape: number[];
  /** How many elements apart neighbours are along each axis. */
  strides: number[];
  /** The byte at which the first element starts. */
  position: number;
}

const FLOAT_DECODERS: Partial<Record<ElementType, (bytes: ArrayBuffer) => Float32Array>> = {
  F64: (bytes) => new Float32Array(new Float64Array(bytes)),
  F32: (bytes) => new Float32Array(bytes),
  F16: (bytes) => new Float32Array(new Float16Array(bytes)),
  BF16: decodeBfloat16,
};

export function isFloat(type: ElementType): boolean {
  return type in FLOAT_DECODERS;
}

export function rowMajorStrides(shape: number[]): number[] {
  return shape.map((_, axis) => countElements(shape.slice(axis + 1)));
}

/** How many stored elements there are from a tensor's first to its last. */
export function span({ shape, strides }: Pick<StoredTensor, 'shape' | 'strides'>): number {
  if (shape.includes(0)) return 0;
  return shape.reduce((sum, length, axis) => sum + (length - 1) * strides[axis], 1);
}

/** Leaves out tensors that are not floating-point, except for matrices of 8 bits that have scales. */
export function tensorFile(file: FileBytes, tensors: ReadonlyMap<string, StoredTensor>): TensorFile {
  const isQuantised = (name: string): boolean => tensors.get(name)?.type === 'I8' && tensors.has(name + ROW_SCALES);
  function read(name: string, rows?: RowRange): HostTensor {
    const whole = tensors.get(name);
    const decode = isQuantised(name)
      ? (bytes: ArrayBuffer) => dequantise({ values: new Int8Array(bytes), scales: read(name + ROW_SCALES, rows).data })
      : whole && FLOAT_DECODERS[whole.type];
    if (!whole || !decode) {
      throw new UserError(`${file.path} has no floating-point tensor "${name}". Check that it is the right file.`);
    }
    const tensor = rows ? selectRows(whole, rows) : whole;
    const stored = decode(file.read(tensor.position, span(tensor) * ELEMENT_BYTES[tensor.type]));
    return { shape: [...tensor.shape], data: inRowMajorOrder(stored, tensor) };
  }
  const readable = [...tensors].filter(([name, { type }]) => isFloat(type) || isQuantised(name));
  return { path: file.path, shapes: new Map(readable.map(([name, { shape }]) => [name, shape])), read };
}

function selectRows({ type, shape, strides, position }: StoredTensor, { start, count }: RowRange): StoredTensor {
  if (start < 0 || start + count > shape[0]) throw new RangeError(`[${shape}] has no ${count} rows from row ${start}`);
  return { type, shape: shape.with(0, count), strides, position: position + start * strides[0] * ELEMENT_BYTES[type] };
}

function inRowMajorOrder(stored: Float32Array, { shape, strides }: StoredTensor): Float32Array {
  const isRowMajor = rowMajorStrides(shape).every((stride, axis) => stride === strides[axis]);
  if (isRowMajor || stored.length === 0) return stored;
  const values = new Float32Array(countElements(shape));
  let next = 0;
  const copyAlong = (axis: number, start: number): void => {
    for (let index = 0; index < shape[axis]; index++) {
      const from = start + index * strides[axis];
      if (axis === shape.length - 1) values[next++] = stored[from];
      else copyAlong(axis + 1, from);
    }
  };
  copyAlong(0, 0);
  return values;
}

/** A bfloat16 is the upper half of a float32. */
function decodeBfloat16(bytes: ArrayBuffer): Float32Array {
  const bits = new Uint32Array(new Uint16Array(bytes));
  for (let index = 0; index < bits.length; index++) bits[index] <<= 16;
  return new Float32Array(bits.buffer);
}
