// Each row of the input with its answer, as JSON Lines, CSV or a workbook.
import { type Options, stringify } from 'csv-stringify/sync';
import { UserError } from '../errors.ts';
import type { Row } from './columns.ts';
import type { JsonObject } from './json.ts';

export interface Answered<Answer> {
  row: Row;
  answer: Answer;
  /** How many of the rows that follow have been answered with it. */
  ahead?: number;
}

/** A workbook is built in memory. */
export const MAX_WORKBOOK_ROWS = 100_000;
/** Excel's limits. */
const [MAX_CELL_LENGTH, MAX_COLUMNS] = [32_767, 16_384];

const NUMBER = /^[-+]?\d[\d.,]*(e[-+]?\d+)?$/i;

/** Text that a spreadsheet would run as a formula gets a leading apostrophe. A negative number stays a number. */
const SPREADSHEET_SAFE: Options = {
  escape_formulas: true,
  quoted_string: true,
  cast: { string: (value) => ({ value, escape_formulas: !NUMBER.test(value) }), boolean: String },
};

export async function* formatJsonLines(answers: AsyncIterable<Answered<object>>): AsyncGenerator<string> {
  for await (const { row, answer } of answers) {
    const names = keptNames(Object.keys(row.cells), Object.keys(answer));
    const cells = Object.fromEntries(Object.values(row.cells).map((cell, index) => [names[index], cell]));
    yield `${JSON.stringify({ ...cells, ...answer })}\n`;
  }
}

/**
 * The header, then the rows. `allColumns` is asked only where rows have no header, and so may differ in their columns.
 * `emptyHeader` is for a table without rows.
 */
export async function* tabulate<Answer>(
  answers: AsyncIterable<Answered<Answer>>,
  cellsOf: (answer: Answer) => JsonObject,
  allColumns: () => Promise<string[] | undefined>,
  emptyHeader?: string[],
): AsyncGenerator<unknown[]> {
  let columns: Set<string> | undefined;
  for await (const { row, answer } of answers) {
    const added = cellsOf(answer);
    if (!columns) {
      columns = new Set(row.header?.columns ?? (await allColumns()) ?? Object.keys(row.cells));
      yield [...keptNames([...columns], Object.keys(added)), ...Object.keys(added)];
    }
    requireKnownColumns(row, columns);
    const kept = [...columns].map((column) => (Object.hasOwn(row.cells, column) ? row.cells[column] : undefined));
    yield [...kept, ...Object.values(added)];
  }
  if (!columns && emptyHeader) yield emptyHeader;
}

export async function* formatCsv(table: AsyncIterable<unknown[]>): AsyncGenerator<string> {
  // Without the mark, Excel does not read the file as UTF-8.
  let bom = true;
  for await (const cells of table) {
    yield stringify([cells], { ...SPREADSHEET_SAFE, bom });
    bom = false;
  }
}

/** Text is stored as text, so none of it is run as a formula. */
export async function* formatWorkbook(table: AsyncIterable<unknown[]>): AsyncGenerator<Buffer> {
  const { default: writeExcelFile } = await import('write-excel-file/node');
  const rows: (string | number | boolean | null)[][] = [];
  for await (const cells of table) {
    if (rows.length > MAX_WORKBOOK_ROWS) throw tooLargeForWorkbook();
    if (cells.length > MAX_COLUMNS) throw tooLargeForWorkbook(`${MAX_COLUMNS.toLocaleString('en')} columns`);
    rows.push(cells.map(toWorkbookCell));
  }
  const columns = rows[0]?.map((_, column) => {
    const longest = Math.max(...rows.slice(0, 100).map((cells) => String(cells[column] ?? '').length));
    return { width: Math.min(longest + 2, 80) };
  });
  yield await writeExcelFile(rows, { columns, stickyRowsCount: 1 }).toBuffer();
}

function toWorkbookCell(cell: unknown): string | number | boolean | null {
  if (cell === undefined || cell === null) return null;
  if (typeof cell === 'boolean' || Number.isFinite(cell)) return cell as boolean | number;
  const text = typeof cell === 'object' ? JSON.stringify(cell) : String(cell);
  if (text.length <= MAX_CELL_LENGTH) return text;
  throw tooLargeForWorkbook(`${MAX_CELL_LENGTH.toLocaleString('en')} characters in a cell`);
}

export function tooLargeForWorkbook(limit = `${MAX_WORKBOOK_ROWS.toLocaleString('en')} rows`): UserError {
  return new UserError(`An xlsx file holds at most ${limit}. Name a .csv or a .jsonl file with --out.`);
}

/** An input column that has an answer's name gets the prefix `input_`. */
function keptNames(columns: string[], added: string[]): string[] {
  const free = (name: string): string => (columns.includes(name) ? free(`input_${name}`) : name);
  return columns.map((name) => (added.includes(name) ? free(name) : name));
}

function requireKnownColumns({ place, cells }: Row, columns: Set<string>): void {
  const late = Object.keys(cells).find((name) => !columns.has(name));
  if (late === undefined) return;
  throw new UserError(
    `${place} has "${late}", which the first row lacks, and the header is already written. ` +
      'Give the input as a file, or write JSON Lines.',
  );
}
