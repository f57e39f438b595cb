// The first step of reading any file: from its format to rows of named cells.
import { UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import type { Row } from './columns.ts';
import { readDelimitedRows } from './delimited.ts';
import { type ObjectRows, readJsonRows, tableInObject } from './json-rows.ts';
import type { TableOptions } from './table.ts';
import { nameFile, prepend, readChunks, readUntil } from './text-file.ts';

/** What a user may say of any file. */
export interface FileOptions {
  encoding?: string;
  sheet?: string;
}

export interface RowOptions extends FileOptions, Partial<TableOptions> {
  objectRows?: ObjectRows;
  /** Gives a row that cannot be read with its `fault`, instead of stopping there. */
  keepBadRows?: boolean;
}

/** The rows of a JSON Lines, JSON, CSV, TSV, xlsx or Parquet file, in order. `-` is standard input. */
export async function* readRows(path: string, options: RowOptions = {}): AsyncGenerator<Row> {
  const { headings = [], note = createNoter(path) } = options;
  for await (const row of readFormat(path, { ...options, headings, note })) {
    if (row.fault && !options.keepBadRows) throw new UserError(row.fault);
    yield row;
  }
}

export function createNoter(path: string): (message: string) => void {
  return (message) => notice(`${nameFile(path)}: ${message}`);
}

async function* readFormat(path: string, options: RowOptions & TableOptions): AsyncGenerator<Row> {
  // These two libraries take a while to load.
  if (/\.xls[xm]$/i.test(path)) return yield* (await import('./workbook.ts')).readWorkbookRows(path, options);
  if (/\.(parquet|pq)$/i.test(path)) return yield* (await import('./parquet.ts')).readParquetRows(path);

  const file = nameFile(path);
  const chunks = readChunks(path, options.encoding);
  try {
    const head = await readUntil(chunks, (text) => /\S/.test(text));
    const opening = head.trimStart().charAt(0);
    if (!opening) {
      if ((await chunks.next()).done) return;
      throw new UserError(`${file} starts with a great many blank lines. Remove them.`);
    }
    if (head[1] === '\0' && head[3] === '\0') {
      throw new UserError(`${file} looks like UTF-16 without a byte-order mark. If it is, add: --encoding utf-16le`);
    }
    if (isTable(path, opening)) yield* readDelimitedRows(file, prepend(head, chunks), options);
    else yield* readJsonRows(path, prepend(head, chunks), options.objectRows ?? tableInObject);
  } finally {
    await chunks.return(undefined);
  }
}

function isTable(path: string, opening: string): boolean {
  if (/\.(jsonl?|ndjson)$/i.test(path)) return false;
  return /\.[ct]sv$/i.test(path) || !'[{'.includes(opening);
}
