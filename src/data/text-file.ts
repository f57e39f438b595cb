import { createReadStream, readFileSync, statSync } from 'node:fs';
import { extname } from 'node:path';
import { messageOf, UserError } from '../errors.ts';

const MB = 2 ** 20;
/** The most that is read in one piece, as a JSON document must be. */
export const MAX_DOCUMENT_SIZE: number = 400 * MB;
/** The longest row of a file that is read row by row. */
export const MAX_ROW_SIZE: number = 16 * MB;
export const LINE_BREAK: RegExp = /\r\n|\n|\r/;

export type Chunks = AsyncGenerator<string>;

const MAX_HEAD_SIZE = 2 ** 18;
const STDIN = '-';
const BYTE_ORDER_MARKS = [
  ['efbbbf', 'utf-8'],
  ['fffe', 'utf-16le'],
  ['feff', 'utf-16be'],
];
const SPREADSHEET = 'Save it as xlsx or "CSV UTF-8".';
const REMEDY_BY_EXTENSION: Record<string, string> = {
  '.xls': SPREADSHEET,
  '.ods': SPREADSHEET,
  '.gz': 'Unpack it first.',
  '.zip': 'Unpack it first.',
};

/** How messages name a file. */
export function nameFile(path: string): string {
  return path === STDIN ? 'standard input' : path;
}

export function megabytes(size: number): string {
  return `${size / MB} MB`;
}

/** The whole of a text file, or of standard input for `-`. */
export function readText(path: string, encoding?: string): string {
  refuseOtherFormats(path);
  try {
    refuseLargeDocument(path);
    const bytes = readFileSync(path === STDIN ? 0 : path);
    return decode(path, createDecoder(bytes, encoding), bytes, { stream: false, line: 1 });
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** The same text as `readText`, in pieces as it arrives. */
export async function* readChunks(path: string, encoding?: string): Chunks {
  refuseOtherFormats(path);
  let decoder: TextDecoder | undefined;
  let line = 1;
  try {
    for await (const bytes of path === STDIN ? process.stdin : createReadStream(path)) {
      decoder ??= createDecoder(bytes, encoding);
      const text = decode(path, decoder, bytes, { stream: true, line });
      line += countLineBreaks(text);
      yield text;
    }
    if (decoder) yield decode(path, decoder, Buffer.alloc(0), { stream: false, line });
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** A byte-order mark wins over the named encoding, as in a browser. */
function createDecoder(opening: Buffer, encoding = 'utf-8'): TextDecoder {
  const marked = BYTE_ORDER_MARKS.find(([mark]) => opening.toString('hex', 0, 3).startsWith(mark));
  return new TextDecoder(marked?.[1] ?? encoding, { fatal: true });
}

/** `line` is the line that the bytes start on. */
function decode(path: string, decoder: TextDecoder, bytes: Buffer, at: { stream: boolean; line: number }): string {
  try {
    return decoder.decode(bytes, at);
  } catch {
    // The bytes may start within a character, which is no fault.
    const lenient = new TextDecoder(decoder.encoding).decode(bytes).replace(/^\uFFFD+/, '');
    const line = at.line + countLineBreaks(lenient.slice(0, lenient.indexOf('\uFFFD') + 1));
    throw new UserError(
      `${nameFile(path)}, line ${line}: this is not ${decoder.encoding.toUpperCase()} text. Save the file as UTF-8, ` +
        'or name its encoding: --encoding windows-1252, for example, or data.encoding in a config.',
    );
  }
}

export function countLineBreaks(text: string): number {
  return text.split(LINE_BREAK).length - 1;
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
  return new UserError(
    `${nameFile(path)} has no rows. Check that it is the right file, and that it was saved in full.`,
  );
}

/** Refuses by the file's size on disk, or by the amount read so far where there is none, as with a pipe. */
export function refuseLargeDocument(path: string, sizeRead = 0): void {
  if (Math.max(sizeRead, path === STDIN ? 0 : statSync(path).size) <= MAX_DOCUMENT_SIZE) return;
  throw new UserError(
    `${nameFile(path)} is over ${megabytes(MAX_DOCUMENT_SIZE)}, the limit for one JSON document. ` +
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
  if (code === 'EISDIR') return new UserError(`${nameFile(path)} is a folder. Name a file in it.`);
  return new UserError(`${nameFile(path)} cannot be read: ${messageOf(error).replace(/\.$/, '')}. ${remedy}`.trim());
}
