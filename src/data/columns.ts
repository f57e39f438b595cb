import { closest, distance } from 'fastest-levenshtein';
import { UserError } from '../errors.ts';
import { type JsonObject, shown } from './json.ts';

const MAX_NAMES_LISTED = 20;
const MAX_KEYS_KEPT = 10_000;
const keys = new Map<string, string>();

/** One row of a file. `place` names the file and the line or row, for messages. */
export interface Row {
  place: string;
  cells: JsonObject;
  /** In a table: its columns in order, and the keys of names that it has twice. */
  header?: { columns: string[]; repeated: Set<string> };
}

/** What two spellings of a column's name share, such as `Pillars 1D` and `pillars_1d`. */
export function columnKey(name: string): string {
  // Every row asks for the same few names.
  const key =
    keys.get(name) ??
    name
      .normalize('NFKC')
      .trim()
      .toLowerCase()
      .replace(/[\s_-]+/g, '_');
  if (keys.size < MAX_KEYS_KEPT && name.length < 100) keys.set(name, key);
  return key;
}

/** A row's cell in the named column, however the file spells that name; undefined if it has none. */
export function cellOf({ place, cells, header }: Row, column: string): unknown {
  const key = columnKey(column);
  if (header?.repeated.has(key))
    throw new UserError(`${place}: two columns are named "${column}". Rename or remove one.`);
  const name = Object.hasOwn(cells, column) ? column : Object.keys(cells).find((each) => columnKey(each) === key);
  return name === undefined ? undefined : cells[name];
}

/** Empty if the row has no such column. */
export function textIn(row: Row, column: string): string {
  const cell = cellOf(row, column) ?? '';
  if (typeof cell !== 'object') return String(cell);
  throw new UserError(`${row.place}: "${column}" holds ${shown(cell)}, which is not text. Give each row one string.`);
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
      'Rename the column, or for tagging name the right one under `data` in the config.',
  );
}

function suggestion(missing: string, names: string[]): string {
  if (names.length === 0) return '';
  const nearest = closest(
    missing,
    names.map((name) => name.slice(0, 100)),
  );
  return distance(columnKey(missing), columnKey(nearest)) <= missing.length / 2 ? `Did you mean "${nearest}"? ` : '';
}
