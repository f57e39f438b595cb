import { UserError } from '../errors.ts';
import type { Row } from './columns.ts';
import { isObject, type JsonObject, parseJson, shown } from './json.ts';
import { type Chunks, MAX_ROW_SIZE, megabytes, nameFile, prepend, refuseLargeDocument } from './text-file.ts';

/** The rows of a file that is one JSON object, given its value and its text. */
export type ObjectRows = (value: JsonObject, text: string, file: string) => Iterable<Row>;

/** The rows of JSON Lines or of one JSON document. The first line tells which it is. */
export async function* readJsonRows(path: string, chunks: Chunks, objectRows: ObjectRows): AsyncGenerator<Row> {
  const file = nameFile(path);
  let text = '';
  async function readMore(): Promise<string | undefined> {
    const { done, value } = await chunks.next();
    if (done) return undefined;
    text += value;
    if (text.length > MAX_ROW_SIZE) refuseLargeDocument(path, text.length);
    return value;
  }

  let latest = await readMore();
  while (latest !== undefined && !latest.trimStart().includes('\n')) latest = await readMore();
  const [firstLine] = text.trimStart().split('\n', 1);
  if (/\.(jsonl|ndjson)$/i.test(path) ? firstLine.startsWith('{') : isRow(firstLine)) {
    return yield* readJsonLines(file, prepend(text, chunks));
  }

  refuseLargeDocument(path);
  while (latest !== undefined) latest = await readMore();
  const value = parseJson(text, file);
  if (Array.isArray(value)) yield* listRows(value, file);
  else if (isObject(value) && holdsRows(value)) yield* objectRows(value, text, file);
  else yield toRow(value, file);
}

/** As pandas and web services write a table: an object of columns, or one that wraps a list of rows. */
export const tableInObject: ObjectRows = function* (value, _, file) {
  const columns = Object.entries(value);
  const lists = Object.values(value).filter(isListOfObjects);
  if (lists.length > 1) throw new UserError(`${file} holds several lists of rows. Put each in a file of its own.`);
  if (lists.length === 1) return yield* listRows(lists[0], file);
  for (const [position, index] of Object.keys(columns[0][1] ?? {}).entries()) {
    const cells = Object.fromEntries(columns.map(([name, column]) => [name, (column as JsonObject | null)?.[index]]));
    yield { place: `${file}, row "${index}"`, line: position + 1, cells };
  }
};

function isRow(line: string): boolean {
  if (line.length > MAX_ROW_SIZE) return false;
  try {
    const value = parseJson(line, '');
    return isObject(value) && !holdsRows(value);
  } catch {
    return false;
  }
}

/** A row has its text, as a string or as words, unless it is a Label Studio task. */
function holdsRows(value: JsonObject): boolean {
  const members = Object.values(value);
  if (isObject(value.data) && Array.isArray(value.annotations)) return false;
  const isText = (member: unknown): boolean => typeof (Array.isArray(member) ? member[0] : member) === 'string';
  return !members.some(isText) && members.some((member) => isObject(member) || isListOfObjects(member));
}

function isListOfObjects(value: unknown): value is unknown[] {
  return Array.isArray(value) && isObject(value[0]);
}

function* listRows(values: unknown[], file: string): Generator<Row> {
  for (const [index, value] of values.entries()) yield placeRow(() => value, `${file}, row ${index + 1}`, index + 1);
}

async function* readJsonLines(file: string, chunks: Chunks): AsyncGenerator<Row> {
  let line = 0;
  let unfinished = '';
  const rowsIn = function* (lines: string[]): Generator<Row> {
    for (const text of lines) {
      line++;
      if (text.trim()) yield placeRow(() => parseJson(text, file, line), `${file}, line ${line}`, line);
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

/** A value that is not a row becomes a row with a fault, so that those after it can still be read. */
export function placeRow(parse: () => unknown, place: string, line: number): Row {
  try {
    return { ...toRow(parse(), place), line };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { place, line, cells: {}, fault: error.message };
  }
}

export function toRow(value: unknown, place: string): Row {
  if (isObject(value)) return { place, cells: value };
  throw new UserError(`${place}: found ${shown(value)}. Write each row as an object, with a key for each column.`);
}
