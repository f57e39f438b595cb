// Each row of the input with its answer, as lines of JSON or CSV.
import { type Options, stringify } from 'csv-stringify/sync';
import { UserError } from '../errors.ts';
import type { Row } from './columns.ts';
import type { JsonObject } from './json.ts';

export interface Answered<Answer> {
  row: Row;
  answer: Answer;
}

const NUMBER = /^[-+]?\d[\d.,]*(e[-+]?\d+)?$/i;

/** Text that a spreadsheet would run as a formula gets a leading apostrophe. A negative number stays a number. */
const SPREADSHEET_SAFE: Options = {
  escape_formulas: true,
  quoted_string: true,
  cast: { string: (value) => ({ value, escape_formulas: !NUMBER.test(value) }), boolean: String },
};

export async function* jsonLinesOf(answers: AsyncIterable<Answered<object>>): AsyncGenerator<string> {
  for await (const { row, answer } of answers) {
    const names = keptNames(Object.keys(row.cells), Object.keys(answer));
    const cells = Object.fromEntries(Object.values(row.cells).map((cell, index) => [names[index], cell]));
    yield `${JSON.stringify({ ...cells, ...answer })}\n`;
  }
}

/** `allColumns` is asked only where rows have no header, and so may differ in their columns. */
export async function* csvLinesOf<Answer>(
  answers: AsyncIterable<Answered<Answer>>,
  cellsOf: (answer: Answer) => JsonObject,
  allColumns: () => Promise<string[] | undefined>,
): AsyncGenerator<string> {
  let columns: Set<string> | undefined;
  for await (const { row, answer } of answers) {
    const added = cellsOf(answer);
    if (!columns) {
      columns = new Set(row.header?.columns ?? (await allColumns()) ?? Object.keys(row.cells));
      const header = [...keptNames([...columns], Object.keys(added)), ...Object.keys(added)];
      // Without the mark, Excel does not read the file as UTF-8.
      yield stringify([header], { ...SPREADSHEET_SAFE, bom: true });
    }
    requireKnownColumns(row, columns);
    const kept = [...columns].map((column) => (Object.hasOwn(row.cells, column) ? row.cells[column] : undefined));
    yield stringify([[...kept, ...Object.values(added)]], SPREADSHEET_SAFE);
  }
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
    `${place} has "${late}", which the first row lacks, and the CSV header is already written. ` +
      'Give the input as a file, or write JSON Lines.',
  );
}
