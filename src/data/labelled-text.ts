import { UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { cellOf, columnKey, hasColumn, type Row, requireColumns } from './columns.ts';
import { shown } from './json.ts';
import { isList, labelKey, notLabels, parseLabels } from './labels.ts';
import { readRows } from './records.ts';
import { nameOf } from './text-file.ts';

const HUMSET_CATEGORIES = ['sectors', 'pillars_1d', 'pillars_2d', 'subpillars_1d', 'subpillars_2d'];
const LABEL_SEPARATOR = /[,;|\n]/;

export interface LabelledRow {
  text: string;
  lang: string | undefined;
  /** One list a category, in the order asked for. */
  labels: string[][];
}

/** Every row of a JSON Lines, JSON, CSV or TSV file in HumSet's shape, those with empty text included. */
export async function readLabelledText(
  path: string,
  columns: { text: string; categories: string[] },
): Promise<LabelledRow[]> {
  const wanted = [columns.text, ...columns.categories];
  const categories = columns.categories.map((name) => new LabelColumn(name));
  const found = new Set<string>();
  const rows: LabelledRow[] = [];
  for await (const row of readRows(path, wanted)) {
    for (const name of Object.keys(row.cells)) found.add(name);
    const labels = categories.map((category) => category.labelsOf(row));
    rows.push({ text: textOf(row, columns.text), lang: languageOf(row), labels });
  }
  if (rows.length === 0) throw noRows(path);
  requireColumns(nameOf(path), found, wanted);
  reportEmptyTexts(nameOf(path), rows, columns.text);
  for (const category of categories) category.refuseJoinedLabels();
  return rows;
}

/** Each row's text, in order, as it is read. */
export async function* readTexts(path: string, textColumn: string): AsyncIterable<string> {
  const found = new Set<string>();
  let hasText = false;
  // Rows without the column are held back until one has it, so that a wrong name gives an error and no output.
  let heldBack = 0;
  for await (const row of readRows(path, [textColumn])) {
    hasText ||= cellOf(row, textColumn) !== undefined;
    if (hasText) {
      for (; heldBack > 0; heldBack--) yield '';
      yield textOf(row, textColumn);
    } else {
      heldBack++;
      for (const name of Object.keys(row.cells)) found.add(name);
    }
  }
  if (heldBack > 0) requireColumns(nameOf(path), found, [textColumn]);
}

/** The default categories: HumSet's five where the file has them, else the columns that hold lists of labels. */
export async function labelColumns(path: string, textColumn: string): Promise<string[]> {
  const isCategory = new Map<string, boolean>();
  for await (const { cells } of readRows(path, [textColumn])) {
    const namesBefore = isCategory.size;
    for (const [name, cell] of Object.entries(cells)) {
      if (!isCategory.get(name)) isCategory.set(name, isList(cell) && Boolean(parseLabels(cell)?.length));
    }
    if (isCategory.size > namesBefore && HUMSET_CATEGORIES.every((name) => hasColumn(isCategory.keys(), name))) {
      return [...HUMSET_CATEGORIES];
    }
  }
  if (isCategory.size === 0) throw noRows(path);
  requireColumns(nameOf(path), isCategory.keys(), [textColumn]);
  const names = [...isCategory.keys()].filter(
    (name) => columnKey(name) !== columnKey(textColumn) && (isCategory.get(name) || hasColumn(HUMSET_CATEGORIES, name)),
  );
  if (names.length > 0) return [...new Map(names.map((name) => [columnKey(name), name.trim()])).values()];
  throw new UserError(
    `${nameOf(path)} has no column that holds lists of labels, such as ["Health", "Shelter"]. ` +
      'Name the label columns under `data.categories` in the config.',
  );
}

/** Reads one category's cells, and notices several labels typed into a cell that is read as one. */
class LabelColumn {
  private readonly labels = new Set<string>();
  private readonly placeOfSuspect = new Map<string, string>();

  constructor(private readonly name: string) {}

  labelsOf(row: Row): string[] {
    const cell = cellOf(row, this.name);
    const labels = parseLabels(cell);
    if (!labels) throw notLabels(row.place, this.name, cell);
    for (const label of labels) {
      if (!this.labels.has(label) && !isList(cell) && LABEL_SEPARATOR.test(label)) {
        this.placeOfSuspect.set(label, row.place);
      }
      this.labels.add(label);
    }
    return labels;
  }

  /** A label may hold a comma, so a cell is refused only where a part of it is also a label on its own. */
  refuseJoinedLabels(): void {
    const keys = new Set([...this.labels].map(labelKey));
    for (const [label, place] of this.placeOfSuspect) {
      const parts = label.split(LABEL_SEPARATOR).map((part) => part.trim());
      if (!parts.some((part) => keys.has(labelKey(part)))) continue;
      throw new UserError(
        `${place}: "${this.name}" holds ${shown(label)}, which could be one label or several. ` +
          `Write it as a list: ${JSON.stringify(parts.filter(Boolean))} or ${JSON.stringify([label])}.`,
      );
    }
  }
}

function textOf(row: Row, column: string): string {
  const cell = cellOf(row, column) ?? '';
  if (typeof cell !== 'object') return String(cell);
  throw new UserError(`${row.place}: "${column}" holds ${shown(cell)}, which is not text. Give each row one string.`);
}

function languageOf(row: Row): string | undefined {
  return parseLabels(cellOf(row, 'lang'))?.map(labelKey)[0];
}

function reportEmptyTexts(file: string, rows: LabelledRow[], column: string): void {
  const isEmpty = ({ text }: LabelledRow): boolean => !text.trim();
  const count = rows.filter(isEmpty).length;
  if (count === rows.length) {
    throw new UserError(`${file}: "${column}" is empty in every row. Name the text column under \`data.text\`.`);
  }
  if (count === 0) return;
  notice(
    `${file}: "${column}" is empty in ${count} of ${rows.length} rows, first in row ${rows.findIndex(isEmpty) + 1}.`,
  );
}

function noRows(path: string): UserError {
  return new UserError(`${nameOf(path)} has no rows. Check that it is the right file, and that it was saved in full.`);
}
