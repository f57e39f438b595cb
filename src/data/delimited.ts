import { pipeline } from 'node:stream';
import { CsvError, parse } from 'csv-parse';
import { UserError } from '../errors.ts';
import { hasColumn, type Row } from './columns.ts';
import { MAX_TITLE_LINES, rowMaker } from './table.ts';
import { type Chunks, LINE_BREAK, MAX_ROW_SIZE, megabytes, prepend, readUntil } from './text-file.ts';

// A tie goes to the first, so that commas in a table of one column are text.
const DELIMITERS = ['\t', ';', ','];
const QUOTING = 'Put double quotes round a cell that holds a separator or a line break, and double each quote in it.';

interface Header {
  line: number;
  delimiter: string;
  names: string[];
}

/** The first line that names the text column, which passes over any title; failing that, the widest line. */
function findHeader(head: string, textColumn: string): Header {
  const readings = head
    .split(LINE_BREAK, MAX_TITLE_LINES)
    .map((text, index) => widest(DELIMITERS.map((delimiter) => readingOf(text, index + 1, delimiter))));
  return readings.find(({ names }) => hasColumn(names, textColumn)) ?? widest(readings);
}

/** The rows of a CSV or TSV file. */
export async function* delimitedRows(file: string, chunks: Chunks, wanted: string[]): AsyncGenerator<Row> {
  const wholeLines = (text: string): string => text.slice(0, Math.max(text.lastIndexOf('\n'), 0));
  const head = await readUntil(chunks, (text) => hasColumn(findHeader(wholeLines(text), wanted[0]).names, wanted[0]));
  const header = findHeader(head, wanted[0]);
  const title = new RegExp(`^(?:[^\r\n]*(?:${LINE_BREAK.source})){${header.line - 1}}`);
  let table: { names: string[]; rowOf: ReturnType<typeof rowMaker> } | undefined;
  for await (const { place, values } of csvRecords(file, prepend(head.replace(title, ''), chunks), header)) {
    if (table) {
      refuseMisfit(place, values, table.names);
      yield table.rowOf(place, values);
    }
    table ??= { names: values, rowOf: rowMaker(file, values, wanted) };
  }
}

function readingOf(text: string, line: number, delimiter: string): Header {
  const unquoted = text.replace(/"([^"]*)"/g, (_, inner: string) => inner.replaceAll(delimiter, ' '));
  return { line, delimiter, names: unquoted.split(delimiter) };
}

function widest(readings: Header[]): Header {
  return readings.reduce((best, reading) => (reading.names.length > best.names.length ? reading : best));
}

async function* csvRecords(
  file: string,
  chunks: AsyncIterable<string>,
  header: Header,
): AsyncGenerator<{ place: string; values: string[] }> {
  const parser = parse({
    delimiter: header.delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    ltrim: header.delimiter !== '\t',
    relax_column_count: true,
    relax_quotes: true,
    raw: true,
    max_record_size: MAX_ROW_SIZE,
  });
  // Errors reach the loop below, through the parser.
  const records: AsyncIterable<{ record: string[]; raw: string }> = pipeline(chunks, parser, () => {});
  let line = header.line;
  try {
    for await (const { record, raw } of records) {
      const place = `${file}, line ${line}`;
      const multiline = record.filter((value) => LINE_BREAK.test(value));
      // Stray quotes are tolerated within a line. Across lines, one has swallowed the rows that follow it.
      if (multiline.some((value) => !raw.includes(`"${value.replaceAll('"', '""')}"`))) throw unclosedQuote(place);
      line += multiline.join(' ').split(LINE_BREAK).length;
      // In a table of one column, `""` is how a row with empty text is written.
      if (record.some((value) => value.trim()) || (header.names.length === 1 && raw.includes('"'))) {
        yield { place, values: record };
      }
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    if (error.code !== 'CSV_MAX_RECORD_SIZE') throw unclosedQuote(`${file}, line ${line}`);
    throw new UserError(`${file}, line ${line}: a row is over ${megabytes(MAX_ROW_SIZE)}. Look for an unclosed quote.`);
  }
}

function unclosedQuote(place: string): UserError {
  return new UserError(`${place}: a quote opens a cell and does not close it. ${QUOTING}`);
}

function refuseMisfit(place: string, values: string[], names: string[]): void {
  const unmatched = [...values.slice(names.length), ...names.slice(values.length)];
  if (!unmatched.some((text) => text.trim())) return;
  throw new UserError(
    `${place}: the header has ${names.length} cells and this row has ${values.length}. ` +
      `Give each row a cell for every column, and remove notes below the table. ${QUOTING}`,
  );
}
