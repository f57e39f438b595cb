// Reads a file of labelled text: its layout, then its columns, then a check of the rows that result.
import { findCategories, LABEL_NAMES } from './category-search.ts';
import { findColumn, getCell, getText, hasColumn, listColumns, missingColumn, type Row } from './columns.ts';
import { readCategory, type Table } from './label-columns.ts';
import { isBlank, labelKey, parseList } from './labels.ts';
import { type FileOptions, readRows } from './records.ts';
import { checkRows } from './row-checks.ts';
import { type Converted, TAGGING_LAYOUTS } from './tagging-layouts.ts';
import { findTextColumn, TEXT_NAMES } from './text-column.ts';
import { nameFile, noRows } from './text-file.ts';

/** HumSet's names first. */
const DOCUMENT_COLUMNS = ['lead_id', 'document_id', 'doc_id', 'document', 'doc'];
const ID_COLUMNS = ['entry_id', 'id', '_id'];

export interface LabelledRow {
  text: string;
  lang?: string;
  /** The document that the text is from. */
  document?: string;
  /** Where the row is in its file, and its id if the file has a column of them. */
  line?: number;
  id?: string;
  /** One list for each category. */
  labels: string[][];
}

/** The keys of a config's `data` that say how to read a file. */
export interface LabelOptions extends FileOptions {
  text?: string;
  /** The text's column in a file like this one, which is taken if this one has it. */
  likelyText?: string;
  document?: string;
  categories?: string[];
  labels?: Record<string, string[]>;
  ignore?: string[];
  separator?: string;
  blank_rows?: 'skip' | 'negative';
  repeated_texts?: 'merge' | 'keep' | 'skip';
}

export interface LabelledFile {
  file: string;
  /** The tool whose export it is, if it is a known one. */
  layout?: string;
  /** The text's column. */
  text: string;
  categories: string[];
  /** `data.labels`, or else the 0/1 columns that were found. */
  labels?: Record<string, string[]>;
  /** The rows to train on or to score. */
  rows: LabelledRow[];
  /** The rows with a text that nobody has tagged. */
  untagged: LabelledRow[];
  unusedColumns: string[];
  /** What was mended or left out, as sentences for the user. */
  notes: string[];
}

/** `known` are the labels of a trained model, by category. They are never cut in two, or taken for "no label". */
export async function readLabelledFile(
  path: string,
  options: LabelOptions = {},
  known: { name: string; labels: string[] }[] = [],
): Promise<LabelledFile> {
  const { file, text, notes, ...converted } = await readLayout(path, options);
  const { rows } = converted;
  const table = { file, rows, notes, columns: listOtherColumns(file, rows, text, options) };

  const given = options.categories ?? converted.categories;
  const found = given ? { categories: given } : findListedCategories(table, options.labels);
  const labels = options.labels ?? found.labels;
  const categories = found.categories.map((name) =>
    readCategory(table, {
      name,
      listed: labels && Object.hasOwn(labels, name) ? labels[name] : undefined,
      known: known.flatMap((category) => (category.name === name ? category.labels : [])),
      separator: options.separator,
    }),
  );
  const used = categories.flatMap(({ columns }) => columns);
  const unusedColumns = table.columns.filter((column) => !findColumn(used, column));

  const describeRow = createRowDescriber(rows, text, options.document);
  const all = rows.map((source, index) => ({
    source,
    row: { ...describeRow(source), labels: categories.map(({ byRow }) => byRow[index] ?? []) },
    blankIn: found.categories.filter((_, column) => !categories[column].byRow[index]),
  }));
  // A file that has its own way to say "no label" does not say it with a blank.
  const impliedByBlank = converted.blank_rows ?? (categories.some((each) => each.writesNegatives) ? 'skip' : undefined);
  const { tagged, untagged } = checkRows({ ...table, columns: unusedColumns }, all, {
    text,
    categories: found.categories,
    blank_rows: converted.marksUntagged ? 'skip' : (options.blank_rows ?? impliedByBlank),
    repeated_texts: options.repeated_texts ?? converted.repeated_texts,
  });
  return {
    file,
    layout: converted.layout,
    text,
    categories: found.categories,
    labels,
    rows: tagged,
    untagged,
    unusedColumns: unusedColumns.filter((column) => !findColumn([...DOCUMENT_COLUMNS, 'lang'], column)),
    notes,
  };
}

/** Every row's text and document, without a look at the labels. `wasMended` if the table's rows were not as written. */
export async function readRowsAsWritten(
  path: string,
  options: LabelOptions,
): Promise<{ rows: Omit<LabelledRow, 'labels'>[]; wasMended: boolean }> {
  const { rows, text, notes, written } = await readLayout(path, { ...options, blank_rows: 'skip' });
  return {
    rows: rows.map(createRowDescriber(rows, text, options.document)),
    wasMended: notes.length > 0 || rows.length !== written,
  };
}

/** A file's rows with plain columns, and the one that holds the text. `written` is the number of rows in the file. */
async function readLayout(
  path: string,
  options: LabelOptions,
): Promise<Converted & Pick<LabelledFile, 'file' | 'layout' | 'text' | 'notes'> & { written: number }> {
  const file = nameFile(path);
  const notes: string[] = [];
  const { text: named, likelyText } = options;
  const headings = named ? [named] : [likelyText ?? [], TEXT_NAMES, options.categories ?? LABEL_NAMES].flat();
  const written = await Array.fromAsync(readRows(path, { ...options, headings, note: (note) => notes.push(note) }));
  if (written.length === 0) throw noRows(path);

  const columns = listColumns(written);
  const layout = TAGGING_LAYOUTS.find(({ recognises }) => recognises(written, columns));
  const converted = layout?.convert(written, options.blank_rows) ?? { rows: written };
  // Label Studio's `data` has been unpacked, so a path into it has lost its first step.
  const candidates = named ? [named, named.replace(/^data\./, '')] : [likelyText ?? []].flat();
  const present = candidates.find((column) => hasColumn(converted.rows, column));
  const text = present ?? findTextColumn(file, converted.rows, named, options.ignore);
  return { ...converted, file, layout: layout?.name, text, notes, written: written.length };
}

/** The columns that may hold labels. */
function listOtherColumns(file: string, rows: Row[], text: string, { document, ignore = [] }: LabelOptions): string[] {
  if (document && !hasColumn(rows, document)) throw missingColumn(file, rows, document, 'data.document');
  return listColumns(rows).filter((column) => !findColumn([text, document ?? text, ...ignore], column));
}

/** Where `data.labels` lists 0/1 columns, it has named the categories too. */
function findListedCategories(table: Table, labels: LabelOptions['labels'] = {}): ReturnType<typeof findCategories> {
  const listed = Object.keys(labels);
  const hasColumns = (name: string): boolean => labels[name].every((label) => findColumn(table.columns, label));
  return listed.length > 0 && listed.every(hasColumns) ? { categories: listed } : findCategories(table);
}

function createRowDescriber(rows: Row[], text: string, document?: string): (row: Row) => Omit<LabelledRow, 'labels'> {
  const columns = listColumns(rows);
  const present = (names: string[]): string[] => names.flatMap((name) => findColumn(columns, name) ?? []);
  const [documents, ids, languages] = [
    document ? [document] : present(DOCUMENT_COLUMNS),
    present(ID_COLUMNS),
    present(['lang']),
  ];
  const readFirst = (row: Row, names: string[]): string | undefined => {
    const cell = names.map((name) => getCell(row, name)).find((value) => !isBlank(value));
    return cell === undefined || typeof cell === 'string' ? cell : JSON.stringify(cell);
  };
  return (row) => {
    const language = readFirst(row, languages);
    return {
      text: getText(row, text),
      lang: labelKey(parseList(language)?.[0] ?? language ?? '') || undefined,
      // pandas writes whole numbers as 7.0.
      document: labelKey(readFirst(row, documents) ?? '').replace(/\.0$|^n\/a$/, '') || undefined,
      line: row.line,
      id: readFirst(row, ids),
    };
  };
}
