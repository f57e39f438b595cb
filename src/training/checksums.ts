// A tensor file with a few wrong bytes still loads, and would give wrong answers in silence.
import { closeSync, openSync, readdirSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { UserError } from '../errors.ts';
import { readJson, writeJson } from '../files.ts';
import { openSafetensors } from '../formats/safetensors.ts';
import type { TensorFile } from '../formats/tensor-file.ts';

const CHECKSUMS_FILE = 'checksums.json';

export function writeChecksums(folder: string): void {
  const names = readdirSync(folder).filter((name) => name.endsWith('.safetensors'));
  writeJson(join(folder, CHECKSUMS_FILE), Object.fromEntries(names.map((name) => [name, crcOf(join(folder, name))])));
}

export function openChecked(folder: string, name: string): TensorFile {
  const file = openSafetensors(join(folder, name));
  if (crcOf(file.path) === readJson<Record<string, number>>(join(folder, CHECKSUMS_FILE))?.[name]) return file;
  throw new UserError(`${file.path} is damaged: it is not what was saved. Restore it from a copy.`);
}

function crcOf(path: string): number {
  const buffer = Buffer.allocUnsafe(2 ** 20);
  const descriptor = openSync(path, 'r');
  try {
    let crc = 0;
    for (let size = readSync(descriptor, buffer); size > 0; size = readSync(descriptor, buffer)) {
      crc = crc32(buffer.subarray(0, size), crc);
    }
    return crc;
  } finally {
    closeSync(descriptor);
  }
}
