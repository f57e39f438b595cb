// Reads one category's labels: from a column of its own, or from a column of 0 and 1 for each label.
import { UserError } from '../errors.ts';
import { columnKey, findColumn, getCell, hasColumn, missingColumn, quoteNames, type Row } from './columns.ts';
import { type JsonObject, shown } from './json.ts';
import { type LabelCell, parseFlag, parseLabelColumn } from './label-cells.ts';
import { splitCells } from './label-separators.ts';
import { cleanLabels, isBlank, labelKey, meansNoLabel } from './labels.ts';
import { counted, noteRows, setting } from './messages.ts';

const MAX_CELL_LENGTH = 100_000;
/** What stands between the category and the label in a name such as `sectors/Health`. */
export const GROUP_MARK: RegExp = /[/:.=]/;

/** The rows of a file, and the columns that may hold labels. */
export interface Table {
  file: string;
  rows: Row[];
  columns: string[];
  notes: string[];
}

export interface CategoryRequest {
  name: string;
  /** From `data.labels`. They name the places of a multi-hot list. */
  listed?: string[];
  /** A trained model's labels. */
  known?: string[];
  separator?: string;
}

export interface CategoryLabels {
  /** By row. Undefined where the row's cells are blank. */
  byRow: (string[] | undefined)[];
  /** Whether the file has a way to say "no label": a 0, an empty list or a word such as `none`. */
  writesNegatives: boolean;
  columns: string[];
}

/** Whether most filled cells are a yes or a no. One slip must not hide a label. */
export function holdsFlags(cells: unknown[]): boolean {
  const filled = cells.filter((cell) => !isBlank(cell));
  return 2 * filled.filter((cell) => parseFlag(cell) !== undefined).length > filled.length;
}

/** A column with other numbers than 0 and 1 is a scale or a count. Gives the note that says so. */
export function noteScale(name: string, cells: unknown[], rows: Row[]): string | undefined {
  const isStray = (cell: unknown): boolean => !isBlank(cell) && parseFlag(cell) === undefined;
  const strays = cells.filter(isStray);
  if (strays.length === 0 || strays.some((cell) => Number.isNaN(Number(cell)))) return undefined;
  const { line } = rows[cells.findIndex(isStray)];
  return `"${name}" is not read as a label: it is neither 0 nor 1 in ${counted(strays.length, 'row')} (${strays[0]} in row ${line}).`;
}

export function readCategory(table: Table, request: CategoryRequest): CategoryLabels {
  const { file, rows } = table;
  const { name, listed = [], known = [] } = request;
  const hasOwnColumn = hasColumn(rows, name);
  const flagColumns = findFlagColumns(table, name, hasOwnColumn ? [] : [...listed, ...known]);
  if (flagColumns.size > 0) {
    const flags = rows.map((row) =>
      Object.fromEntries([...flagColumns].map(([label, column]) => [label, getCell(row, column)])),
    );
    return { ...readFlags(table, flags), columns: [name, ...flagColumns.values()] };
  }
  if (!hasOwnColumn) throw missingColumn(file, rows, name, 'data.categories');
  return { ...readOwnColumn(table, request), columns: [name] };
}

/** By label, the columns named `CATEGORY/LABEL`, and those named as one of the `labels`. */
function findFlagColumns({ rows, columns }: Table, category: string, labels: string[]): Map<string, string> {
  const found = new Map<string, string>();
  for (const column of columns) {
    const isInGroup =
      GROUP_MARK.test(column.charAt(category.length)) &&
      columnKey(column.slice(0, category.length)) === columnKey(category);
    const label = isInGroup ? column.slice(category.length + 1).trim() : findColumn(labels, column);
    if (!label) continue;
    const cells = rows.map((row) => getCell(row, column));
    // A form may keep free text, such as `needs/other_detail`, among a question's choices.
    if (!isInGroup || holdsFlags(cells) || cells.every(isBlank)) found.set(label, column);
  }
  return found;
}

function readFlags({ rows, notes }: Table, flagsByRow: JsonObject[]): Omit<CategoryLabels, 'columns'> {
  const withZeros = new Set<string>();
  const labelsByRow = flagsByRow.map((flags, index) =>
    Object.keys(flags).filter((label) => {
      const flag = parseFlag(flags[label]);
      if (flag === false) withZeros.add(label);
      if (flag !== undefined || isBlank(flags[label])) return flag;
      throw new UserError(
        `${rows[index].place}: "${label}" holds ${shown(flags[label])}. Write 1 for a label, and 0 for none. ` +
          'If it is no label, leave it out of data.labels, or name its column under data.ignore.',
      );
    }),
  );
  // A blank is a gap where other rows have a 0. A lone "no" among gaps, as under "reviewed", does not tag a row.
  const gaps = flagsByRow.map((flags) => [...withZeros].filter((label) => isBlank(flags[label])));
  const byRow = labelsByRow.map((labels, index) =>
    labels.length > 0 || (withZeros.size > 0 && 2 * gaps[index].length <= withZeros.size) ? labels : undefined,
  );
  const hasGaps = (_: unknown, index: number): boolean => byRow[index] !== undefined && gaps[index].length > 0;
  const names = quoteNames([...new Set(gaps.filter(hasGaps).flat())]);
  notes.push(...noteRows(`Tagged, but neither 0 nor 1 under ${names}, and read as 0 there`, rows.filter(hasGaps)));
  return { byRow, writesNegatives: withZeros.size > 0 };
}

function readOwnColumn(table: Table, request: CategoryRequest): Omit<CategoryLabels, 'columns'> {
  const { file, rows, notes } = table;
  const { name, listed, separator } = request;
  const known = new Set([...(listed ?? []), ...(request.known ?? [])].map(labelKey));
  const cells = parseLabelColumn(
    rows.map((row) => getCell(row, name)),
    known,
  );
  if (cells.some(({ kind }) => kind === 'flags') && cells.every(({ kind }) => kind === 'flags' || kind === 'blank')) {
    return readFlags(table, dropScales(table, cells, known));
  }

  const typed = [...new Set(cells.flatMap((cell) => (cell.kind === 'typed' ? cell.text : [])))];
  const long = cells.findIndex((cell) => cell.kind === 'typed' && cell.text.length > MAX_CELL_LENGTH);
  if (long >= 0) {
    throw new UserError(`${rows[long].place}: "${name}" has over ${MAX_CELL_LENGTH} characters, too many for labels.`);
  }
  // A column of 0 and 1 that is named as a category is its only label.
  const isFlag = (text: string): boolean => parseFlag(text) !== undefined && !known.has(labelKey(text));
  const inLists = cells.flatMap((cell) => (cell.kind === 'list' ? cell.names : []));
  const split = typed.every(isFlag)
    ? new Map(typed.map((text) => [text, parseFlag(text) ? [name] : []]))
    : splitCells(typed, {
        place: `${file}, column "${name}"`,
        known: known.union(new Set([...new Set(inLists)].map(labelKey))),
        separator,
      });
  const nameNumbers = createNumberNamer(file, name, cells, listed);
  const named = cells.map((cell, index) => {
    if (cell.kind === 'blank') return undefined;
    if (cell.kind === 'typed') return split.get(cell.text);
    if (cell.kind === 'list') return cell.names;
    if (cell.kind === 'numbers') return nameNumbers(cell.numbers, rows[index].place);
    if (cell.kind === 'flags' && Object.keys(cell.flags).length === 0) return [];
    throw new UserError(
      `${rows[index].place}: "${name}" holds ${shown(getCell(rows[index], name))}, which is not a label or a list of ` +
        'labels. Write the names in quotes, such as ["Health", "Shelter"], or [] for none.',
    );
  });

  const words = [...new Set(named.flatMap((names) => names ?? []))].filter(
    (word) => meansNoLabel(word) && !known.has(labelKey(word)),
  );
  if (words.length > 0) notes.push(`Read as no label in "${name}", unless data.labels lists it: ${quoteNames(words)}.`);
  const byRow = named.map((names) => names && cleanLabels(names, known));
  return { byRow, writesNegatives: byRow.some((labels) => labels?.length === 0) };
}

/** Each row's flags, less those that are scales and not `known` to be labels. */
function dropScales({ rows, notes }: Table, cells: LabelCell[], known: Set<string>): JsonObject[] {
  const byRow = cells.map((cell) => (cell.kind === 'flags' ? cell.flags : {}));
  const scales = [...new Set(byRow.flatMap(Object.keys))].filter((label) => {
    const values = byRow.map((flags) => flags[label]);
    const note = known.has(labelKey(label)) ? undefined : noteScale(label, values, rows);
    if (note) notes.push(note);
    return note;
  });
  return byRow.map((flags) => Object.fromEntries(Object.entries(flags).filter(([label]) => !scales.includes(label))));
}

/** Lists of 0 and 1 that all have one length are multi-hot. Any others give the positions of labels, from 0. */
function createNumberNamer(
  file: string,
  category: string,
  cells: LabelCell[],
  listed: string[] | undefined,
): (numbers: number[], place: string) => string[] {
  const lists = cells.flatMap((cell) => (cell.kind === 'numbers' ? [cell.numbers] : []));
  const isMultiHot =
    lists.every((list) => list.every((number) => number === 0 || number === 1)) &&
    lists.some(({ length }) => length > 1);
  return (numbers, place) => {
    if (!listed) {
      throw new UserError(
        `${file}: "${category}" holds lists of numbers, such as ${shown(numbers)}. Name the labels in their order: ` +
          setting(`labels.${category}`, ['First', 'Second', 'Third']),
      );
    }
    if (isMultiHot && numbers.length === listed.length) return listed.filter((_, index) => numbers[index] === 1);
    if (!isMultiHot && numbers.every((number) => number in listed)) return numbers.map((number) => listed[number]);
    throw new UserError(
      `${place}: "${category}" holds ${shown(numbers)}, which does not fit the ${listed.length} labels of data.labels. ` +
        'Give each row a 0 or a 1 for every label.',
    );
  };
}
