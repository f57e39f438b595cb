import { UserError } from '../errors.ts';
import type { Row } from './columns.ts';
import { delimitedRows } from './delimited.ts';
import { jsonRows, type ObjectRows, tableInObject } from './json-rows.ts';
import { type Chunks, nameOf, prepend, readChunks, readUntil } from './text-file.ts';

/**
 * The rows of a JSON Lines, JSON, CSV, TSV, xlsx or Parquet file, in order. `-` is standard input.
 * A table must have the `wanted` columns, the first of which is the text.
 */
export async function* readRows(
  path: string,
  wanted: string[],
  objectRows: ObjectRows = tableInObject,
): AsyncGenerator<Row> {
  // These two libraries take a while to load.
  if (/\.xls[xm]$/i.test(path)) return yield* (await import('./workbook.ts')).workbookRows(path, wanted);
  if (/\.(parquet|pq)$/i.test(path)) return yield* (await import('./parquet.ts')).parquetRows(path, wanted);

  const chunks = readChunks(path);
  try {
    const head = await readUntil(chunks, (text) => /\S/.test(text));
    const opening = head.trimStart().charAt(0);
    if (!opening) return await requireEnd(path, chunks);
    if (isTable(path, opening)) yield* delimitedRows(nameOf(path), prepend(head, chunks), wanted);
    else yield* jsonRows(path, prepend(head, chunks), objectRows);
  } finally {
    await chunks.return(undefined);
  }
}

async function requireEnd(path: string, chunks: Chunks): Promise<void> {
  if (!(await chunks.next()).done)
    throw new UserError(`${nameOf(path)} starts with a great many blank lines. Remove them.`);
}

function isTable(path: string, opening: string): boolean {
  if (/\.(jsonl?|ndjson)$/i.test(path)) return false;
  return /\.[ct]sv$/i.test(path) || !'[{'.includes(opening);
}
