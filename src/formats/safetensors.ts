import { open } from 'node:fs/promises';
import { z } from 'zod';
import { countElements } from '../collections.ts';
import { UserError } from '../errors.ts';
import { FileBytes } from './file-bytes.ts';
import { ELEMENT_BYTES, type ElementType, rowMajorStrides, type StoredTensor, tensorFile } from './stored-tensor.ts';
import type { TensorFile } from './tensor-file.ts';

// The format: the header's length in 8 bytes, the header in JSON, then the tensors with no gaps.

const LENGTH_BYTES = 8;
const MAX_HEADER_BYTES = 100_000_000;

const count = z.int().nonnegative();
const entrySchema = z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) });

export function isSafetensors(fileStart: Buffer): boolean {
  return fileStart[LENGTH_BYTES] === '{'.charCodeAt(0) && fileStart.readBigUInt64LE() <= MAX_HEADER_BYTES;
}

export function openSafetensors(path: string): TensorFile {
  const file = new FileBytes(path);
  return tensorFile(file, locateTensors(file));
}

export function locateTensors(file: FileBytes): Map<string, StoredTensor> {
  const start = file.start(LENGTH_BYTES + 1);
  if (!isSafetensors(start)) throw file.damaged('it does not start with a safetensors header');
  const dataStart = LENGTH_BYTES + Number(start.readBigUInt64LE());
  const { __metadata__, ...entries } = readHeader(file, dataStart);
  const tensors = new Map(Object.entries(entries).map(([name, entry]) => [name, locate(file, name, entry, dataStart)]));
  requireExactFit(file, tensors, dataStart);
  return tensors;
}

/** Writes tensors in the order of `shapes`, holding one piece of one in memory at a time. */
export async function writeSafetensors(
  path: string,
  shapes: ReadonlyMap<string, number[]>,
  readPieces: (name: string) => AsyncIterable<Float32Array | Int8Array> | Float32Array[],
  getType: (name: string) => ElementType = () => 'F32',
): Promise<void> {
  const file = await open(path, 'w');
  try {
    await file.appendFile(encodeHeader(shapes, getType));
    for (const [name, shape] of shapes) {
      let written = 0;
      for await (const values of readPieces(name)) {
        await file.appendFile(new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
        written += values.length;
      }
      if (written !== countElements(shape)) {
        throw new Error(`"${name}" has ${written} values, which do not fill the shape [${shape}]`);
      }
    }
    await file.sync();
  } finally {
    await file.close();
  }
}

function readHeader(file: FileBytes, dataStart: number): Record<string, unknown> {
  const text = Buffer.from(file.read(LENGTH_BYTES, dataStart - LENGTH_BYTES)).toString();
  try {
    return JSON.parse(text);
  } catch {
    throw file.damaged('its header is not valid JSON');
  }
}

function locate(file: FileBytes, name: string, entry: unknown, dataStart: number): StoredTensor {
  const parsed = entrySchema.safeParse(entry);
  if (!parsed.success) throw file.damaged(`the header's entry for "${name}" is malformed`);
  const { dtype, shape, data_offsets: offsets } = parsed.data;
  if (!isElementType(dtype)) {
    throw new UserError(`${file.path}: "${name}" has the type ${dtype}. Use weights in F32, F16, BF16 or F64.`);
  }
  const tensor = { type: dtype, shape, strides: rowMajorStrides(shape), position: dataStart + offsets[0] };
  const given = offsets[1] - offsets[0];
  if (given !== byteLength(tensor)) {
    throw file.damaged(`"${name}" is given ${given} bytes, but ${dtype} [${shape}] takes ${byteLength(tensor)}`);
  }
  return tensor;
}

function requireExactFit(file: FileBytes, tensors: Map<string, StoredTensor>, dataStart: number): void {
  const inFileOrder = [...tensors].sort(([, a], [, b]) => a.position - b.position || byteLength(a) - byteLength(b));
  let end = dataStart;
  for (const [name, tensor] of inFileOrder) {
    if (tensor.position !== end) throw file.damaged(`"${name}" does not start where the tensor before it ends`);
    end += byteLength(tensor);
  }
  if (end !== file.size) throw file.damaged(`it has ${file.size} bytes, but its header describes ${end}`);
}

function isElementType(name: string): name is ElementType {
  return Object.hasOwn(ELEMENT_BYTES, name);
}

function byteLength({ type, shape }: Pick<StoredTensor, 'type' | 'shape'>): number {
  return countElements(shape) * ELEMENT_BYTES[type];
}

function encodeHeader(shapes: ReadonlyMap<string, number[]>, getType: (name: string) => ElementType): Buffer {
  const header: Record<string, unknown> = { __metadata__: { format: 'pt' } };
  let start = 0;
  for (const [name, shape] of shapes) {
    const end = start + byteLength({ type: getType(name), shape });
    header[name] = { dtype: getType(name), shape, data_offsets: [start, end] };
    start = end;
  }
  const json = JSON.stringify(header);
  // Spaces pad the header so that the tensors are aligned for readers that map the file.
  const length = Math.ceil(Buffer.byteLength(json) / 8) * 8;
  const bytes = Buffer.alloc(LENGTH_BYTES + length, ' ');
  bytes.writeBigUInt64LE(BigInt(length));
  bytes.write(json, LENGTH_BYTES);
  return bytes;
}
