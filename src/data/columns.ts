import { closest, distance } from 'fastest-levenshtein';
import { UserError } from '../errors.ts';
import type { JsonObject } from './json.ts';

const MAX_NAMES_LISTED = 20;

/** One row of a file. `place` names the file and the line or row, for messages. */
export interface Row {
  place: string;
  cells: JsonObject;
}

/** What two spellings of a column's name share, such as `Pillars 1D` and `pillars_1d`. */
export function columnKey(name: string): string {
  return name
    .normalize('NFKC')
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, '_');
}

/** A row's cell in the named column, however the file spells that name; undefined if it has none. */
export function cellOf({ cells }: Row, column: string): unknown {
  if (Object.hasOwn(cells, column)) return cells[column];
  const key = columnKey(column);
  return Object.entries(cells).find(([name]) => columnKey(name) === key)?.[1];
}

export function hasColumn(names: Iterable<string>, column: string): boolean {
  return [...names].some((name) => columnKey(name) === columnKey(column));
}

export function requireColumns(file: string, found: Iterable<string>, wanted: string[]): void {
  const names = [...found].filter((name) => name.trim());
  const missing = wanted.find((column) => !hasColumn(names, column));
  if (missing === undefined) return;
  const listed = names.slice(0, MAX_NAMES_LISTED).map((name) => JSON.stringify(name.slice(0, 40)));
  throw new UserError(
    `${file} has no column "${missing}". ${suggestion(missing, names)}Its columns are: ${listed.join(', ') || 'none'}. ` +
      'Rename the column, or name the right one under `data` in the config.',
  );
}

function suggestion(missing: string, names: string[]): string {
  if (names.length === 0) return '';
  const nearest = closest(missing, names);
  return distance(columnKey(missing), columnKey(nearest)) <= missing.length / 2 ? `Did you mean "${nearest}"? ` : '';
}
