// Reads the texts to be tagged, row by row.
import { notice } from '../progress.ts';
import { getCell, getText, type Row } from './columns.ts';
import { isDocument, readPassages } from './documents.ts';
import { noteRows } from './messages.ts';
import { type FileOptions, readRows } from './records.ts';
import { findTextColumn, ROWS_TO_SAMPLE, TEXT_NAMES } from './text-column.ts';
import { nameFile } from './text-file.ts';

export interface TextOptions extends FileOptions {
  /** The column that the user has named. */
  text?: string;
  /** The column that the model was trained on, which is taken if the file has it. */
  likelyText?: string;
}

export interface TextRow {
  row: Row;
  text: string;
}

/** Each row of a table, or each passage of documents, in order, as it is read. */
export async function* readTexts(path: string, options: TextOptions): AsyncGenerator<TextRow> {
  const { text: named, likelyText, encoding } = options;
  const columns = [named ?? [], likelyText ?? [], TEXT_NAMES].flat();
  if (!(await isDocument(path, columns, encoding))) return yield* readTableTexts(path, options);
  // Under the name that the model reads, so that the rows can be labelled and added to its file.
  const column = named ?? likelyText ?? TEXT_NAMES[0];
  for await (const { file, page = null, passage, text } of readPassages(path, encoding)) {
    yield { row: { place: `${file}, passage ${passage}`, cells: { file, page, passage, [column]: text } }, text };
  }
}

/** A row without text gets an empty one, and is counted. */
async function* readTableTexts(path: string, options: TextOptions): AsyncGenerator<TextRow> {
  const file = nameFile(path);
  const expected = options.text ?? options.likelyText;
  const empty: { line?: number }[] = [];
  // Rows are held back until the column is known, so that a wrong name gives an error and no output.
  const heldBack: Row[] = [];
  let column: string | undefined;
  function* release(): Generator<TextRow> {
    if (!column) {
      column = findTextColumn(file, heldBack, options.text);
      notice(`${file}: the text is read from "${column}".`);
    }
    for (const row of heldBack.splice(0)) {
      const text = getText(row, column);
      if (!text.trim()) empty.push({ line: row.line });
      yield { row, text };
    }
  }

  const headings = options.text ? [options.text] : [options.likelyText ?? [], TEXT_NAMES].flat();
  for await (const row of readRows(path, { ...options, headings })) {
    heldBack.push(row);
    if (!column && expected && getCell(row, expected) !== undefined) column = expected;
    if (column || heldBack.length === ROWS_TO_SAMPLE) yield* release();
  }
  if (heldBack.length > 0) yield* release();
  for (const note of noteRows(`${file}: without text in "${column}", and so without labels`, empty)) notice(note);
}
