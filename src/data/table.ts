// What CSV files and sheets share: a header, and rows of cells below it.
import { UserError } from '../errors.ts';
import { columnKey, findColumn, type Row } from './columns.ts';
import { noteRows } from './messages.ts';

/** A title may take this many lines above the header. */
export const MAX_TITLE_LINES = 50;
export const QUOTING: string =
  'Put double quotes round a cell that holds a separator or a line break, and double each quote in it.';
const MAX_COLUMNS = 20_000;
const HXL_HASHTAG = /^#[a-z]\w*(\s*\+\w+)*$/i;

export interface TableOptions {
  /** Names that a column is likely to have. The first line with one of them is the header. */
  headings: string[];
  /** Is told of each thing that was mended or passed over. */
  note(message: string): void;
}

/** A line of a CSV file or a row of a sheet. */
export interface Line {
  number: number;
  values: string[];
}

const isFilled = (value: string): boolean => value.trim() !== '';

export function hasHeading(values: string[], headings: string[]): boolean {
  return headings.some((heading) => findColumn(values, heading) !== undefined);
}

/** The index of the first line with a heading or, failing that, of the first that is about as full as the fullest. */
export function findHeader(lines: string[][], headings: string[]): number {
  const named = lines.findIndex((values) => hasHeading(values, headings));
  if (named >= 0) return named;
  // A merged title fills many cells with one value.
  const counts = lines.map((values) =>
    new Set(values.filter(isFilled)).size > 1 ? values.filter(isFilled).length : 0,
  );
  const fullest = Math.max(...counts);
  return fullest > 0
    ? counts.findIndex((count) => 2 * count > fullest)
    : lines.findIndex((line) => line.some(isFilled));
}

/** An unnamed or repeated column gets its number, so that none is lost. */
export function createRowMaker(file: string, header: string[], unit: string): (line: number, values: unknown[]) => Row {
  if (header.length > MAX_COLUMNS) throw new UserError(`${file} has over ${MAX_COLUMNS} columns, which is the limit.`);
  const seen = new Set<string>();
  const repeated = new Set<string>();
  const columns = header.map((written, index) => {
    const name = written.trim();
    const isNew = !seen.has(columnKey(name));
    (isNew ? seen : repeated).add(columnKey(name));
    return name && isNew ? name : `${name || 'column'} (${index + 1})`;
  });
  return (line, values) => ({
    place: `${file}, ${unit} ${line}`,
    line,
    cells: Object.fromEntries(columns.map((name, index) => [name, values[index] ?? ''])),
    header: { columns, repeated },
  });
}

/** The rows below a header, less empty rows, HXL hashtags and repeats of the header. */
export async function* readTable(
  { file, unit, header }: { file: string; unit: 'line' | 'row'; header: string[] },
  lines: AsyncIterable<Line> | Iterable<Line>,
  { note }: TableOptions,
): AsyncGenerator<Row> {
  const makeRow = createRowMaker(file, header, unit);
  // A file that is joined to another brings its byte-order mark, which hides its first quote.
  const toKeys = (values: string[]): string[] =>
    values.filter(isFilled).map((name) => columnKey(name.replaceAll('"', '')));
  const names = toKeys(header);
  const repeats: Row[] = [];
  let emptyRows: Row[] = [];
  let isFirst = true;
  for await (const { number, values } of lines) {
    const row = makeRow(number, values);
    const filled = values.filter(isFilled);
    if (filled.length === 0) {
      // In a table of one column an empty line is an empty text, unless no text follows it.
      if (header.length === 1) emptyRows.push(row);
      continue;
    }
    const repeatsHeader = filled.length === names.length && filled.every((value) => names.includes(toKeys([value])[0]));
    if (isFirst && header.length > 1 && filled.every((value) => HXL_HASHTAG.test(value.trim()))) {
      note(`Row ${number} holds HXL hashtags, and is passed over.`);
    } else if (repeatsHeader) {
      if (`${toKeys(values)}` !== `${names}`) {
        throw new UserError(`${row.place}: the header is repeated in another order. Give all rows the same columns.`);
      }
      repeats.push(row);
    } else {
      yield* emptyRows;
      emptyRows = [];
      yield { ...row, ...findMisfit(row.place, values, header) };
    }
    isFirst = false;
  }
  for (const message of noteRows('Passed over as repeats of the header', repeats)) note(message);
}

function findMisfit(place: string, values: string[], header: string[]): { fault: string } | undefined {
  if (![...values.slice(header.length), ...header.slice(values.length)].some(isFilled)) return undefined;
  return {
    fault:
      `${place}: the header has ${header.length} cells and this row has ${values.length}. ` +
      `Give each row a cell for every column, and remove notes below the table. ${QUOTING}`,
  };
}
