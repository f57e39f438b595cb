// What CSV files and sheets share: a header, and rows of cells below it.
import { UserError } from '../errors.ts';
import { columnKey, type Row, requireColumns } from './columns.ts';

/** A title may take this many lines above the header. */
export const MAX_TITLE_LINES = 50;
const MAX_COLUMNS = 20_000;

/** Checks a header, and gives what makes rows under it. An unnamed or repeated column gets its number, so none is lost. */
export function rowMaker(file: string, header: string[], wanted: string[]): (place: string, values: unknown[]) => Row {
  if (header.length > MAX_COLUMNS) throw new UserError(`${file} has over ${MAX_COLUMNS} columns, which is the limit.`);
  const names = header.map((name) => name.trim());
  requireColumns(file, names, wanted);
  const seen = new Set<string>();
  const repeated = new Set<string>();
  const columns = names.map((name, index) => {
    const isNew = !seen.has(columnKey(name));
    (isNew ? seen : repeated).add(columnKey(name));
    return name && isNew ? name : `${name || 'column'} (${index + 1})`;
  });
  return (place, values) => ({
    place,
    cells: Object.fromEntries(columns.map((name, index) => [name, values[index] ?? ''])),
    header: { columns, repeated },
  });
}
