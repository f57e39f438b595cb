import { isUtf8 } from 'node:buffer';
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { extname } from 'node:path';
import { messageOf, UserError } from '../errors.ts';

const MB = 2 ** 20;
/** The most that is read in one piece, as a JSON document must be. */
export const MAX_DOCUMENT_SIZE: number = 400 * MB;
/** The longest row of a file that is read row by row. */
export const MAX_ROW_SIZE: number = 16 * MB;
export const LINE_BREAK: RegExp = /\r\n|\n|\r/;

const STDIN = '-';
const SPREADSHEET = 'Save the sheet as "CSV UTF-8".';
const REMEDY_BY_EXTENSION: Record<string, string> = {
  '.xlsx': SPREADSHEET,
  '.xls': SPREADSHEET,
  '.ods': SPREADSHEET,
  '.parquet': 'Convert it to JSON Lines, as pandas does with to_json(FILE, orient="records", lines=True).',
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

/** The whole of a UTF-8 file, or of standard input for `-`. */
export function readText(path: string): string {
  refuseOtherFormats(path);
  try {
    refuseLargeDocument(path);
    return decoderFor(path)(readFileSync(path === STDIN ? 0 : path), { stream: false });
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** The same text as `readText`, in pieces as it arrives. */
export async function* readChunks(path: string): AsyncGenerator<string> {
  refuseOtherFormats(path);
  const decode = decoderFor(path);
  try {
    for await (const bytes of path === STDIN ? process.stdin : createReadStream(path)) {
      yield decode(bytes, { stream: true });
    }
    yield decode(Buffer.alloc(0), { stream: false });
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** Refuses by the file's size on disk, or by the amount read so far where there is none, as with a pipe. */
export function refuseLargeDocument(path: string, sizeRead = 0): void {
  if (Math.max(sizeRead, path === STDIN ? 0 : statSync(path).size) <= MAX_DOCUMENT_SIZE) return;
  throw new UserError(
    `${nameOf(path)} is over ${megabytes(MAX_DOCUMENT_SIZE)}, the limit for one JSON document. ` +
      'Split it, or for labelled text use JSON Lines or CSV, which may be any size.',
  );
}

function refuseOtherFormats(path: string): void {
  const extension = extname(path).toLowerCase();
  const remedy = REMEDY_BY_EXTENSION[extension];
  if (remedy) throw new UserError(`${path}: ${extension} files are not supported. ${remedy}`);
}

function decoderFor(path: string): (bytes: Buffer, options: { stream: boolean }) => string {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let linesRead = 0;
  return (bytes, options) => {
    try {
      const text = decoder.decode(bytes, options);
      for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) linesRead++;
      return text;
    } catch {
      const line = linesRead + linesBeforeInvalidBytes(bytes) + 1;
      throw new UserError(
        `${nameOf(path)}, line ${line}: this is not UTF-8 text. Save the file as UTF-8 (in Excel, "CSV UTF-8").`,
      );
    }
  };
}

function linesBeforeInvalidBytes(bytes: Buffer): number {
  // A chunk may open with the last bytes of a character that began in the chunk before.
  const lines = bytes
    .toString('latin1')
    .replace(/^[\x80-\xbf]{1,3}/, '')
    .split('\n');
  const invalid = lines.findIndex((line) => !isUtf8(Buffer.from(line, 'latin1')));
  return Math.max(invalid, 0);
}

function unreadable(path: string, error: unknown): UserError {
  if (error instanceof UserError) return error;
  const { code } = error as NodeJS.ErrnoException;
  if (code === 'ENOENT') return new UserError(`${path} does not exist. Check the path.`);
  if (code === 'EISDIR') return new UserError(`${nameOf(path)} is a folder. Name a file in it.`);
  return new UserError(`${nameOf(path)} cannot be read: ${messageOf(error)}`);
}
