import { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects, parquetSchema } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { UserError } from '../errors.ts';
import type { Row } from './columns.ts';
import { isObject } from './json.ts';
import { createRowMaker } from './table.ts';
import { MAX_DOCUMENT_SIZE, megabytes, unreadable } from './text-file.ts';

/** Holds one row group at a time. */
export async function* readParquetRows(path: string): AsyncGenerator<Row> {
  try {
    const file = await asyncBufferFromFile(path);
    const metadata = await parquetMetadataAsync(file);
    const names = parquetSchema(metadata).children.map(({ element }) => element.name);
    const makeRow = createRowMaker(path, names, 'row');
    let rowsRead = 0;
    for (const { num_rows: count, total_byte_size: size } of metadata.row_groups) {
      if (size > MAX_DOCUMENT_SIZE) {
        throw new UserError(`${path} has a row group of over ${megabytes(MAX_DOCUMENT_SIZE)}. Write smaller groups.`);
      }
      const group = { rowStart: rowsRead, rowEnd: rowsRead + Number(count) };
      for (const cells of await parquetReadObjects({ file, metadata, compressors, ...group })) {
        const values = names.map((name) => toJson(cells[name]));
        yield makeRow(++rowsRead, values);
      }
    }
  } catch (error) {
    throw unreadable(path, error, 'Check that it is Parquet, and that it was copied in full.');
  }
}

/** As JSON can hold it. */
function toJson(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map(toJson);
  if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, toJson(inner)]));
  return Number.isNaN(value) ? null : value;
}
