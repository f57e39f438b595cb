import { UserError } from '../errors.ts';
import { hasColumn, type Row } from './columns.ts';
import { isObject, parseJson, shown } from './json.ts';
import { findHeader, tableRows } from './table.ts';
import { LINE_BREAK, MAX_ROW_SIZE, megabytes, nameOf, readChunks, refuseLargeDocument } from './text-file.ts';

const MAX_HEAD_SIZE = 2 ** 18;

type Chunks = AsyncGenerator<string>;

/**
 * The rows of a JSON Lines, JSON, CSV or TSV file, in order.
 * A table must have the `wanted` columns, the first of which is the text.
 */
export async function* readRows(path: string, wanted: string[]): AsyncGenerator<Row> {
  const chunks = readChunks(path);
  try {
    const head = await readUntil(chunks, (text) => /\S/.test(text));
    const opening = head.trimStart().charAt(0);
    if (!opening) return;
    if (isTable(path, opening)) yield* delimitedRows(nameOf(path), head, chunks, wanted);
    else if (opening === '[') yield* arrayRows(path, prepend(head, chunks));
    else yield* jsonLinesRows(nameOf(path), prepend(head, chunks));
  } finally {
    await chunks.return(undefined);
  }
}

function isTable(path: string, opening: string): boolean {
  if (/\.(jsonl?|ndjson)$/i.test(path)) return false;
  return /\.[ct]sv$/i.test(path) || !'[{'.includes(opening);
}

async function* delimitedRows(file: string, start: string, chunks: Chunks, wanted: string[]): AsyncGenerator<Row> {
  const wholeLines = (text: string): string => text.slice(0, Math.max(text.lastIndexOf('\n'), 0));
  const holdsHeader = (text: string): boolean => hasColumn(findHeader(wholeLines(text), wanted[0]).names, wanted[0]);
  const head = await readUntil(chunks, holdsHeader, start);
  const header = findHeader(head, wanted[0]);
  const title = new RegExp(`^(?:[^\r\n]*(?:${LINE_BREAK.source})){${header.line - 1}}`);
  yield* tableRows(file, prepend(head.replace(title, ''), chunks), header, wanted);
}

async function* arrayRows(path: string, chunks: Chunks): AsyncGenerator<Row> {
  let text = '';
  for await (const chunk of chunks) {
    text += chunk;
    refuseLargeDocument(path, text.length);
  }
  const values = parseJson(text, nameOf(path)) as unknown[];
  for (const [index, value] of values.entries()) yield rowOf(value, `${nameOf(path)}, row ${index + 1}`);
}

async function* jsonLinesRows(file: string, chunks: Chunks): AsyncGenerator<Row> {
  let line = 0;
  let unfinished = '';
  const rowsIn = function* (lines: string[]): Generator<Row> {
    for (const text of lines) {
      line++;
      if (text.trim()) yield rowOf(parseJson(text, file, line), `${file}, line ${line}`);
    }
  };
  for await (const chunk of chunks) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    if (lines[0].length > MAX_ROW_SIZE) {
      throw new UserError(`${file}, line ${line + 1} is over ${megabytes(MAX_ROW_SIZE)}. Put one row on each line.`);
    }
    unfinished = lines.pop() ?? '';
    yield* rowsIn(lines);
  }
  yield* rowsIn([unfinished]);
}

function rowOf(value: unknown, place: string): Row {
  if (isObject(value)) return { place, cells: value };
  throw new UserError(`${place}: found ${shown(value)}. Write each row as an object, such as {"excerpt": "…"}.`);
}

/** Reads no further than it must, so that a row typed into a pipe is answered before the next arrives. */
async function readUntil(chunks: Chunks, isEnough: (text: string) => boolean, start = ''): Promise<string> {
  let text = start;
  while (!isEnough(text) && (text.length < MAX_HEAD_SIZE || !text.trim())) {
    const { done, value } = await chunks.next();
    if (done) break;
    text += value;
  }
  return text;
}

async function* prepend(head: string, chunks: Chunks): Chunks {
  yield head;
  yield* chunks;
}
