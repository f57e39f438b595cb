// The checks that every file of labelled text gets, whatever its layout.
import { UserError } from '../errors.ts';
import { columnKey, getCell, quoteNames, type Row } from './columns.ts';
import { shown } from './json.ts';
import type { Table } from './label-columns.ts';
import type { LabelledRow, LabelOptions } from './labelled-text.ts';
import { isBlank, labelKey } from './labels.ts';
import { ambiguity, counted, noteRows, setting } from './messages.ts';

/** More contradictory rows than this share are no slips: the file means something by them. */
const MAX_CONTRADICTORY_SHARE = 0.2;
const ID_COLUMN = /^((row_)?id|index|column_\(1\))$/;

/** A row with the cells that it came from. */
export interface SourcedRow {
  row: LabelledRow;
  source: Row;
  /** The categories whose cells are blank. */
  blankIn: string[];
}

type Checking = Pick<LabelOptions, 'blank_rows' | 'repeated_texts'> & { text: string; categories: string[] };

/** Sorts rows into tagged and untagged, and leaves out those that cannot be right. `table.columns` are the unread ones. */
export function checkRows(
  table: Table,
  all: SourcedRow[],
  checking: Checking,
): Record<'tagged' | 'untagged', LabelledRow[]> {
  const { file, notes } = table;
  const { text, categories } = checking;
  fillDocumentsDown(unwrap(all), notes);

  const { withText = [], empty = [] } = Object.groupBy(all, ({ row }) => (isBlank(row.text) ? 'empty' : 'withText'));
  if (withText.length === 0)
    throw new UserError(`${file}: "${text}" is empty in every row. Name the text as data.text.`);
  notes.push(...noteRows('Left out for having no text', unwrap(empty)));

  const { blank = [], filled = [] } = Object.groupBy(withText, ({ blankIn }) =>
    blankIn.length === categories.length ? 'blank' : 'filled',
  );
  if (filled.length === 0) {
    throw new UserError(
      `${file}: no row is tagged in ${quoteNames(categories)}. Tag some, or train on --labels alone, without this file.`,
    );
  }
  if (blank.length > 0 && !checking.blank_rows) throw askAboutBlankRows(file, unwrap(blank), withText.length);
  const skips = checking.blank_rows === 'skip';
  notes.push(...noteRows(skips ? 'Left out as not tagged yet' : 'Blank, and read as having no label', unwrap(blank)));
  for (const name of categories) {
    const partly = filled.filter(({ blankIn }) => blankIn.includes(name));
    notes.push(...noteRows(`Tagged, but blank in "${name}", and read as having no label there`, unwrap(partly)));
  }

  const tagged = settleRepeatedTexts(table, skips ? filled : withText, checking.repeated_texts);
  if (tagged.length === 0)
    throw new UserError(`${file}: every text has other labels in another row. Keep one row for each.`);
  return { tagged, untagged: skips ? unwrap(blank) : [] };
}

function unwrap(rows: SourcedRow[]): LabelledRow[] {
  return rows.map(({ row }) => row);
}

function askAboutBlankRows(file: string, blank: LabelledRow[], total: number): Error {
  const share = `${blank.length.toLocaleString('en')} of ${counted(total, 'row')}`;
  return ambiguity(`${file}: the labels are blank in ${share}, first in row ${blank[0].line}.`, [
    ['nobody has tagged those rows yet', setting('blank_rows', 'skip')],
    ['they were read, and no label applies', setting('blank_rows', 'negative')],
  ]);
}

/** Merged cells that are saved as CSV name each document on its first row alone. Its other rows must stay with that one. */
function fillDocumentsDown(rows: LabelledRow[], notes: string[]): void {
  const named = rows.flatMap(({ document }) => document ?? []);
  const unnamed = rows.filter(({ document }) => !document);
  if (!rows[0].document || new Set(named).size < named.length || unnamed.length < named.length) return;
  for (const [index, row] of rows.entries()) row.document ??= rows[index - 1].document;
  notes.push(...noteRows('Taken to be from the document that is named above them', unnamed));
}

/** Rows that have one text and different labels are one row for each label, or else they contradict each other. */
function settleRepeatedTexts(
  { file, columns, notes }: Table,
  rows: SourcedRow[],
  choice: LabelOptions['repeated_texts'],
): LabelledRow[] {
  const describeLabels = ({ row }: SourcedRow): string =>
    JSON.stringify(row.labels.map((own) => own.map(labelKey).sort()));
  const groups = [...Map.groupBy(rows, ({ row }) => labelKey(row.text)).values()];
  const differing = groups.filter((group) => group.length > 1 && new Set(group.map(describeLabels)).size > 1);
  if (choice === 'keep' || differing.length === 0) return unwrap(rows);

  const involved = unwrap(differing.flat());
  const areMany = involved.length > MAX_CONTRADICTORY_SHARE * rows.length;
  const shareIds = differing.every((group) => group.every(({ row }) => row.id && row.id === group[0].row.id));
  const mayMerge = !choice && isOneRowPerLabel(rows, differing, columns);
  // A few such rows with ids of their own may as well be slips in a file that gives each text one label.
  if (choice === 'merge' || (mayMerge && (areMany || shareIds))) {
    notes.push(
      `There is one row for each label: ${counted(rows.length, 'row')} give ${counted(groups.length, 'text')}.`,
    );
    return groups.map((group) => mergeRows(unwrap(group)));
  }
  if (!choice && areMany) {
    const [{ row }] = differing[0];
    throw ambiguity(
      `${file}: ${counted(involved.length, 'row')} repeat a text with other labels, as ${shown(row.text)} in row ${row.line}.`,
      [
        ['a text has the labels of all its rows', setting('repeated_texts', 'merge')],
        ['the rows disagree, and such texts are to be left out', setting('repeated_texts', 'skip')],
        ['each row is to count by itself', setting('repeated_texts', 'keep')],
      ],
    );
  }
  notes.push(...noteRows('Left out, as the same text has other labels in another row', involved));
  if (mayMerge) notes.push(`If a text has the labels of all its rows, add: ${setting('repeated_texts', 'merge')}`);
  const left = new Set(involved);
  return unwrap(rows).filter((row) => !left.has(row));
}

/** No row has two labels of a category, and the rows of a text differ in nothing else, such as who tagged them. */
function isOneRowPerLabel(rows: SourcedRow[], differing: SourcedRow[][], otherColumns: string[]): boolean {
  const compared = otherColumns.filter((column) => !ID_COLUMN.test(columnKey(column)));
  const describeRest = ({ source }: SourcedRow): string =>
    JSON.stringify(compared.map((column) => getCell(source, column)));
  const isAlike = (group: SourcedRow[]): boolean =>
    group.every(({ row }) => row.labels.flat().length > 0) && new Set(group.map(describeRest)).size === 1;
  return rows.every(({ row }) => row.labels.every(({ length }) => length < 2)) && differing.every(isAlike);
}

function mergeRows(rows: LabelledRow[]): LabelledRow {
  const labels = rows[0].labels.map((_, column) => {
    const all = rows.flatMap((row) => row.labels[column]);
    return [...Map.groupBy(all, labelKey).values()].map(([label]) => label);
  });
  return { ...rows[0], labels };
}
