// Reads a list of labels, with their categories and descriptions if it has them.
import { UserError } from '../errors.ts';
import { findColumn, getText, listColumns, quoteNames } from './columns.ts';
import { labelKey } from './labels.ts';
import { type FileOptions, readRows } from './records.ts';
import { LINE_BREAK, readText } from './text-file.ts';

export interface ListedLabel {
  label: string;
  category?: string;
  description?: string;
}

const LABEL_COLUMNS = ['label', 'name'];

/** A table with the columns `label`, `category` and `description`; or a .txt file of `label: description` lines. */
export async function readLabelList(path: string, { encoding }: FileOptions): Promise<ListedLabel[]> {
  const entries = /\.txt$/i.test(path) ? readLines(path, encoding) : await readTable(path, encoding);
  const seen = new Set<string>();
  const listed = entries.flatMap(({ place, cells }): ListedLabel[] => {
    const [label, category, description] = cells.map((cell) => cell.trim() || undefined);
    if (!label && !description) return [];
    if (!label) throw new UserError(`${place} has a description but no label. Name the label, or remove the line.`);
    const key = JSON.stringify([labelKey(category ?? ''), labelKey(label)]);
    if (seen.has(key)) throw new UserError(`${place}: "${label}" is listed twice. Remove one.`);
    seen.add(key);
    return [{ label, category, description }];
  });
  if (listed.length === 0) throw new UserError(`${path} lists no labels. Give it a row for each.`);
  const homeless = listed.find(({ category }) => !category);
  if (homeless && listed.some(({ category }) => category)) {
    throw new UserError(`${path}: "${homeless.label}" has no category, and other labels have. Give it one.`);
  }
  return listed;
}

interface Entry {
  place: string;
  cells: [label: string, category: string, description: string];
}

function readLines(path: string, encoding?: string): Entry[] {
  return readText(path, encoding)
    .split(LINE_BREAK)
    .map((line, index) => {
      const place = `${path}, line ${index + 1}`;
      if (/\S\t+\S/.test(line)) {
        throw new UserError(`${place} has a tab. Write "label: description" or, if this is a table, name it .tsv.`);
      }
      const [label, ...rest] = line.split(/:\s/);
      return { place, cells: [label, '', rest.join(': ')] };
    });
}

async function readTable(path: string, encoding?: string): Promise<Entry[]> {
  const rows = await Array.fromAsync(readRows(path, { encoding, headings: LABEL_COLUMNS }));
  const columns = listColumns(rows);
  const label = LABEL_COLUMNS.find((name) => findColumn(columns, name));
  if (rows.length > 0 && !label) {
    throw new UserError(
      `${path} has no column "label", but ${quoteNames(columns)}. ` +
        'A list of labels starts with a header: label, and if you like category and description.',
    );
  }
  return rows.map((row) => ({
    place: row.place,
    cells: [getText(row, label as string), getText(row, 'category'), getText(row, 'description')],
  }));
}
