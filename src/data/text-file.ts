import { createReadStream, readFileSync, statSync } from 'node:fs';
import { extname } from 'node:path';
import { messageOf, UserError } from '../errors.ts';
import { decoderFor } from './encoding.ts';

const MB = 2 ** 20;
/** The most that is read in one piece, as a JSON document must be. */
export const MAX_DOCUMENT_SIZE: number = 400 * MB;
/** The longest row of a file that is read row by row. */
export const MAX_ROW_SIZE: number = 16 * MB;
export const LINE_BREAK: RegExp = /\r\n|\n|\r/;

export type Chunks = AsyncGenerator<string>;

const MAX_HEAD_SIZE = 2 ** 18;
const STDIN = '-';
const SPREADSHEET = 'Save it as xlsx or "CSV UTF-8".';
const REMEDY_BY_EXTENSION: Record<string, string> = {
  '.xls': SPREADSHEET,
  '.ods': SPREADSHEET,
  '.gz': 'Unpack it first.',
  '.zip': 'Unpack it first.',
};

/** How messages name a file. */
export function nameOf(path: string): string {
  return path === STDIN ? 'standard input' : path;
}

export function megabytes(size: number): string {
  return `${size / MB} MB`;
}

/** The whole of a text file, or of standard input for `-`. */
export function readText(path: string): string {
  refuseOtherFormats(path);
  try {
    refuseLargeDocument(path);
    return decoderFor(nameOf(path))(readFileSync(path === STDIN ? 0 : path), { stream: false });
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** The same text as `readText`, in pieces as it arrives. */
export async function* readChunks(path: string): Chunks {
  refuseOtherFormats(path);
  const decode = decoderFor(nameOf(path));
  let unfinished = Buffer.alloc(0);
  try {
    for await (const latest of path === STDIN ? process.stdin : createReadStream(path)) {
      const bytes = Buffer.concat([unfinished, latest]);
      const end = bytes.findLastIndex((byte) => byte < 0x80) + 1 || (bytes.length > MAX_HEAD_SIZE ? bytes.length : 0);
      unfinished = bytes.subarray(end);
      yield decode(bytes.subarray(0, end), { stream: true });
    }
    yield decode(unfinished, { stream: false });
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** Reads no further than it must, so that a row typed into a pipe is answered before the next arrives. */
export async function readUntil(chunks: Chunks, isEnough: (text: string) => boolean): Promise<string> {
  let text = '';
  while (!isEnough(text) && text.length < MAX_HEAD_SIZE) {
    const { done, value } = await chunks.next();
    if (done) break;
    text += value;
  }
  return text;
}

export async function* prepend(head: string, chunks: Chunks): Chunks {
  yield head;
  yield* chunks;
}

export function noRows(path: string): UserError {
  return new UserError(`${nameOf(path)} has no rows. Check that it is the right file, and that it was saved in full.`);
}

/** Refuses by the file's size on disk, or by the amount read so far where there is none, as with a pipe. */
export function refuseLargeDocument(path: string, sizeRead = 0): void {
  if (Math.max(sizeRead, path === STDIN ? 0 : statSync(path).size) <= MAX_DOCUMENT_SIZE) return;
  throw new UserError(
    `${nameOf(path)} is over ${megabytes(MAX_DOCUMENT_SIZE)}, the limit for one JSON document. ` +
      'Split it, or use JSON Lines or CSV, which may be any size.',
  );
}

function refuseOtherFormats(path: string): void {
  const extension = extname(path).toLowerCase();
  const remedy = REMEDY_BY_EXTENSION[extension];
  if (remedy) throw new UserError(`${path}: ${extension} files are not supported. ${remedy}`);
}

export function unreadable(path: string, error: unknown, remedy = ''): UserError {
  if (error instanceof UserError) return error;
  const { code } = error as NodeJS.ErrnoException;
  if (code === 'ENOENT') return new UserError(`${path} does not exist. Check the path.`);
  if (code === 'EISDIR') return new UserError(`${nameOf(path)} is a folder. Name a file in it.`);
  return new UserError(`${nameOf(path)} cannot be read: ${messageOf(error)}. ${remedy}`.trim());
}
