import { UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { cellOf, type Row, requireColumns, textIn } from './columns.ts';
import { CategoryReader } from './label-columns.ts';
import { labelKey, parseLabels } from './labels.ts';
import { readRows } from './records.ts';
import { nameOf, noRows } from './text-file.ts';

/** HumSet's name first. */
const DOCUMENT_COLUMNS = ['lead_id', 'document_id', 'doc_id', 'document', 'doc'];
const MAX_ROWS_WITHOUT_TEXT = 10_000;

export interface LabelledRow {
  text: string;
  lang?: string;
  /** The document that the text is from. */
  document?: string;
  /** One list a category, in the order asked for. */
  labels: string[][];
}

export interface LabelledColumns {
  text: string;
  document?: string;
  /** The labels are those known beforehand, which tell where a cell is to be cut. */
  categories: { name: string; labels: string[] }[];
}

/** Every row of a file, those with empty text included. */
export async function readLabelledText(path: string, columns: LabelledColumns): Promise<LabelledRow[]> {
  const file = nameOf(path);
  const readers = columns.categories.map(({ name, labels }) => new CategoryReader(name, labels));
  const found = new Set<string>();
  const rows: Omit<LabelledRow, 'labels'>[] = [];
  for await (const row of readRows(path, [columns.text])) {
    for (const name of Object.keys(row.cells)) found.add(name);
    for (const reader of readers) reader.read(row);
    rows.push({ text: textIn(row, columns.text), lang: languageOf(row), document: documentOf(row, columns.document) });
  }
  if (rows.length === 0) throw noRows(path);
  const unseen = readers.filter((reader) => !reader.found).map(({ name }) => name);
  requireColumns(file, found, [columns.text, ...(columns.document ? [columns.document] : []), ...unseen]);
  reportEmptyTexts(file, rows, columns.text);
  const labels = readers.map((reader) => reader.labelsByRow(file));
  return rows.map((row, index) => ({ ...row, labels: labels.map((byRow) => byRow[index]) }));
}

/** Each row with its text, in order, as it is read. */
export async function* readTexts(path: string, textColumn: string): AsyncIterable<{ row: Row; text: string }> {
  // Rows without the column are held back until one has it, so that a wrong name gives an error and no output.
  const heldBack: Row[] = [];
  const refuse = (): void =>
    requireColumns(nameOf(path), new Set(heldBack.flatMap(({ cells }) => Object.keys(cells))), [textColumn]);
  let hasText = false;
  for await (const latest of readRows(path, [textColumn])) {
    hasText ||= cellOf(latest, textColumn) !== undefined;
    heldBack.push(latest);
    if (hasText) for (const row of heldBack.splice(0)) yield { row, text: textIn(row, textColumn) };
    else if (heldBack.length === MAX_ROWS_WITHOUT_TEXT) refuse();
  }
  if (heldBack.length > 0) refuse();
}

function languageOf(row: Row): string | undefined {
  return parseLabels(cellOf(row, 'lang'))?.map(labelKey)[0];
}

function documentOf(row: Row, column: string | undefined): string | undefined {
  const cell = column
    ? cellOf(row, column)
    : DOCUMENT_COLUMNS.reduce<unknown>((found, name) => found ?? cellOf(row, name), undefined);
  // pandas writes whole numbers as 7.0, and gaps as NaN.
  const name = typeof cell === 'object' ? JSON.stringify(cell) : String(cell ?? '');
  return labelKey(name).replace(/\.0$|^(nan|null|#?n\/a)$/, '') || undefined;
}

function reportEmptyTexts(file: string, rows: { text: string }[], column: string): void {
  const isEmpty = ({ text }: { text: string }): boolean => !text.trim();
  const count = rows.filter(isEmpty).length;
  if (count === rows.length) {
    throw new UserError(`${file}: "${column}" is empty in every row. Name the text column under \`data.text\`.`);
  }
  if (count === 0) return;
  notice(
    `${file}: "${column}" is empty in ${count} of ${rows.length} rows, first in row ${rows.findIndex(isEmpty) + 1}.`,
  );
}
