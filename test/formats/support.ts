import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import type { TensorFile } from '../../src/formats/tensor-file.ts';

type Contents = Record<string, { shape: number[]; values: number[] }>;

export function fixture(name: string): string {
  return fileURLToPath(new URL(`../fixtures/checkpoints/${name}`, import.meta.url));
}

/** Written by scripts/fixtures/checkpoints.py. */
export const fromPyTorch: { tensors: Record<string, Contents>; digests: Record<string, string> } = JSON.parse(
  readFileSync(fixture('expected.json'), 'utf8'),
);

export function contentsOf(file: TensorFile): Contents {
  return Object.fromEntries(
    [...file.shapes].map(([name, shape]) => [name, { shape, values: [...file.read(name).data] }]),
  );
}

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'raps-formats-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

export function temporaryFile(content: Uint8Array | string, name = 'weights'): string {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, content);
  return path;
}

/** What `toMatchObject` needs to recognise an explained failure. */
export function failure(exitCode: 1 | 2, message: RegExp): object {
  return { exitCode, message: expect.stringMatching(message) };
}
