import { createHash } from 'node:crypto';
import {
  accessSync,
  constants,
  createReadStream,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
} from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { writeFileSync } from 'atomically';
import { ExplainedError, messageOf, UserError } from './errors.ts';

/** Reads a JSON file that a program wrote. */
export function readJson<Content>(path: string): Content {
  try {
    return JSON.parse(readFileSync(path, 'utf8'));
  } catch (error) {
    throw new UserError(`${path} cannot be read: ${messageOf(error)}. Restore it from a copy.`);
  }
}

/** After a crash the file has its old content or its new one. */
export function writeJson(path: string, content: unknown, layout: 'indented' | 'compact' = 'indented'): void {
  writeFileSync(path, `${JSON.stringify(content, null, layout === 'indented' ? 2 : 0)}\n`);
}

/** What file managers leave in any folder that they show. */
const LITTER = /^(\.DS_Store|\._.*|Thumbs\.db|desktop\.ini)$/;

export function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

/** The names in a folder that is about to be written to, which need not exist yet. */
export function namesInOutput(folder: string): string[] {
  if (isFile(folder)) throw new UserError(`${folder} is a file. Give a folder with --out.`);
  return existsSync(folder) ? readdirSync(folder).filter((name) => !LITTER.test(name)) : [];
}

export function requireEmptyFolder(out: string): void {
  if (namesInOutput(out).length > 0) throw new UserError(`${out} is not empty. Choose another folder with --out.`);
}

/** Makes the folder if need be. The library that writes files hides a failure to do so, and reports a missing file. */
export function requireWritableFolder(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
    accessSync(folder, constants.W_OK);
  } catch (error) {
    throw new ExplainedError(
      `${folder} cannot be written (${messageOf(error)}). If that place is read-only, choose another with --out.`,
    );
  }
}

export async function hashFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path, { highWaterMark: 2 ** 20 }), hash);
  return `sha256:${hash.digest('hex')}`;
}

/** For writing to a cache, which may be full or read-only. Gives undefined if the system refuses. */
export function ifWritable<Result>(write: () => Result): Result | undefined {
  try {
    return write();
  } catch (error) {
    if (error instanceof Error && 'syscall' in error) return undefined;
    throw error;
  }
}
