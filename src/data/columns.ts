import { closest, distance } from 'fastest-levenshtein';
import { UserError } from '../errors.ts';
import { type JsonObject, shown } from './json.ts';

const MAX_NAMES_LISTED = 20;
const MAX_KEYS_KEPT = 10_000;
const keys = new Map<string, string>();

/** One row of a file. */
export interface Row {
  /** The file and the line or row, for messages. */
  place: string;
  /** Counted from 1: the line of a text file, the row of a sheet, or the position in a list. */
  line?: number;
  cells: JsonObject;
  /** In a table: its columns in order, and the keys of names that it has twice. */
  header?: { columns: string[]; repeated: Set<string> };
  /** Why the row could not be read. Only `keepBadRows` lets such a row through. */
  fault?: string;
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

/** The one of `names` that is a spelling of `column`. */
export function findColumn(names: string[], column: string): string | undefined {
  const key = columnKey(column);
  return names.find((name) => columnKey(name) === key);
}

/** A row's cell, or undefined if it has no such column. A dotted path, such as `data.text`, reaches into objects. */
export function getCell({ place, cells, header }: Row, column: string): unknown {
  if (header?.repeated.size && header.repeated.has(columnKey(column))) {
    throw new UserError(`${place}: two columns are named "${column}". Rename or remove one.`);
  }
  const cell = getMember(cells, column);
  return cell === undefined && column.includes('.') ? column.split('.').reduce<unknown>(getMember, cells) : cell;
}

function getMember(value: unknown, name: string): unknown {
  if (typeof value !== 'object' || value === null) return undefined;
  const key = Object.hasOwn(value, name) ? name : findColumn(Object.keys(value), name);
  return key === undefined ? undefined : (value as JsonObject)[key];
}

/** Empty if the row has no such column. */
export function getText(row: Row, column: string): string {
  const cell = getCell(row, column) ?? '';
  if (typeof cell !== 'object') return String(cell);
  throw new UserError(`${row.place}: "${column}" holds ${shown(cell)}, which is not text. Give each row one string.`);
}

export function hasColumn(rows: Row[], column: string): boolean {
  return rows.some((row) => getCell(row, column) !== undefined);
}

/** The columns that any of the rows has, in order. */
export function listColumns(rows: Row[]): string[] {
  const names = new Set(rows[0]?.header?.columns);
  for (const { cells } of rows) for (const name of Object.keys(cells)) names.add(name);
  return [...names];
}

export function quoteNames(names: string[]): string {
  const quoted = names.slice(0, MAX_NAMES_LISTED).map(shown);
  return [...quoted, ...(names.length > quoted.length ? [`and ${names.length - quoted.length} more`] : [])].join(', ');
}

/** `key` is the setting that names the column. */
export function missingColumn(file: string, rows: Row[], column: string, key: string): UserError {
  const names = listColumns(rows).map((name) => name.slice(0, 100));
  const nearest = names.length > 0 ? closest(column, names) : '';
  const isNear = nearest && distance(columnKey(column), columnKey(nearest)) <= column.length / 2;
  return new UserError(
    `${file} has no column "${column}". ${isNear ? `Did you mean "${nearest}"? ` : ''}` +
      `Its columns are: ${quoteNames(names) || 'none'}. Name the right one as ${key}.`,
  );
}
