// CSV and TSV files.
import { pipeline } from 'node:stream';
import { CsvError, parse } from 'csv-parse';
import { argMax } from '../collections.ts';
import { UserError } from '../errors.ts';
import type { Row } from './columns.ts';
import { findHeader, hasHeading, type Line, MAX_TITLE_LINES, QUOTING, readTable, type TableOptions } from './table.ts';
import { type Chunks, countLineBreaks, LINE_BREAK, MAX_ROW_SIZE, megabytes, prepend, readUntil } from './text-file.ts';

// A tie goes to the first, so that commas in a table of one column are text.
const DELIMITERS = ['\t', ';', ','];
/** How many lines show what the rest of a file is like. */
const SAMPLE_LINES = 50;

const isId = (value: string): boolean => /^\d+$/.test(value);

interface Dialect {
  delimiter: string;
  /** The header's line, from 1. */
  line: number;
  names: string[];
}

export async function* readDelimitedRows(file: string, chunks: Chunks, options: TableOptions): AsyncGenerator<Row> {
  const { headings } = options;
  const wholeLines = (text: string): string => text.slice(0, Math.max(text.lastIndexOf('\n'), 0));
  const head = await readUntil(chunks, (text) => hasHeading(findDialect(wholeLines(text), headings).names, headings));
  const dialect = findDialect(head, headings);
  const title = new RegExp(`^(?:[^\r\n]*(?:${LINE_BREAK.source})){${dialect.line - 1}}`);
  const lines = parseLines(file, prepend(head.replace(title, ''), chunks), dialect, options);
  const first = await lines.next();
  if (first.done) return;
  const header = completeHeader(first.value.values, splitOpening(head, dialect.delimiter).slice(dialect.line), options);
  yield* readTable({ file, unit: 'line', header }, lines, options);
}

/** A rough split of the first lines, which is enough to find the header. */
function splitOpening(head: string, delimiter: string): string[][] {
  const unquote = (line: string): string =>
    line.replace(/"([^"]*)"/g, (_, inner: string) => inner.replaceAll(delimiter, ' '));
  return head.split(LINE_BREAK, MAX_TITLE_LINES).map((line) => unquote(line).split(delimiter));
}

/** The delimiter that shows a heading or, failing that, the one that gives the most lines the header's width. */
function findDialect(head: string, headings: string[]): Dialect {
  const candidates = DELIMITERS.map((delimiter) => {
    const lines = splitOpening(head, delimiter);
    const index = Math.max(findHeader(lines, headings), 0);
    const names = lines[index];
    const fitting = names.length > 1 ? lines.filter(({ length }) => length === names.length).length : 0;
    return { delimiter, line: index + 1, names, fitting };
  });
  const named = candidates.filter(({ names }) => hasHeading(names, headings));
  if (named.length > 0) return named.toSorted((a, b) => a.line - b.line || b.names.length - a.names.length)[0];
  return candidates[argMax(candidates.map(({ fitting }) => fitting))];
}

/** Where every row has one cell more than the header, the text shows which end of the header lacks a name. */
function completeHeader(header: string[], below: string[][], { headings, note }: TableOptions): string[] {
  // The last line may have been cut.
  const rows = below.slice(0, -1).filter((values) => values.join('').trim());
  if (rows.length < 2 || rows.some(({ length }) => length !== header.length + 1)) return header;
  if (rows.every((values) => !values.at(-1)?.trim())) return header;
  const longest = argMax(rows[0].map((_, column) => rows.map((values) => values[column]).join('').length));
  const shift = longest - header.findIndex((name) => hasHeading([name], headings));
  if (header.length < 2 || (shift !== 0 && shift !== 1)) return header;
  note(`The header is one cell short, so the ${shift ? 'first' : 'last'} column has no name.`);
  return shift ? ['', ...header] : [...header, ''];
}

async function* parseLines(
  file: string,
  chunks: AsyncIterable<string>,
  { delimiter, line: firstLine }: Dialect,
  { note }: TableOptions,
): AsyncGenerator<Line> {
  const parser = parse({
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    ltrim: delimiter !== '\t',
    relax_column_count: true,
    relax_quotes: true,
    raw: true,
    max_record_size: MAX_ROW_SIZE,
  });
  // Errors reach the loop below, through the parser.
  const records: AsyncIterable<{ record: string[]; raw: string }> = pipeline(chunks, parser, () => {});
  const sample: string[][] = [];
  let number = firstLine;
  try {
    for await (const { record, raw } of records) {
      const multiline = record.filter((value) => LINE_BREAK.test(value));
      const swallowed = multiline.length > 0 ? findSwallowedRows(raw, delimiter, [...sample, record]) : undefined;
      if (swallowed) {
        note(
          `The quotes in rows ${number} and ${number + swallowed.length - 1} are text: whole rows lie between them.`,
        );
        for (const values of swallowed) yield { number: number++, values };
        continue;
      }
      // Stray quotes are tolerated within a line. Across lines, one has run on into the rows that follow it.
      if (multiline.some((value) => !raw.includes(`"${value.replaceAll('"', '""')}"`))) {
        throw unclosedQuote(`${file}, line ${number}`);
      }
      if (sample.length < SAMPLE_LINES) sample.push(record);
      yield { number, values: record };
      number += 1 + countLineBreaks(multiline.join(' '));
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const place = `${file}, line ${number}`;
    if (error.code !== 'CSV_MAX_RECORD_SIZE') throw unclosedQuote(place);
    throw new UserError(`${place}: a row is over ${megabytes(MAX_ROW_SIZE)}. Look for an unclosed quote.`);
  }
}

/** The lines of a quoted cell are rows if each has the table's width, and one has a cell like those of `others`. */
function findSwallowedRows(raw: string, delimiter: string, others: string[][]): string[][] | undefined {
  const rows = raw
    .split(LINE_BREAK)
    .filter(Boolean)
    .map((line) => line.split(delimiter).map((value) => value.replace(/^"([^"]*)"$/, '$1')));
  const width = others[0].length;
  if (width < 2 || rows.some(({ length }) => length !== width)) return undefined;
  const recurs = (value: string, column: number): boolean =>
    /[\p{L}\d]/u.test(value) && others.some((other) => other[column] === value || [other[column], value].every(isId));
  // The cells before the first quote and after the last belong to the row in either reading.
  const opening = rows[0].findIndex((value) => value.includes('"'));
  const enclosed = [rows[0].map((value, column) => (column > opening ? value : '')), ...rows.slice(1, -1)];
  return enclosed.some((values) => values.some(recurs)) ? rows : undefined;
}

function unclosedQuote(place: string): UserError {
  return new UserError(`${place}: a quote opens a cell and does not close it. ${QUOTING}`);
}
