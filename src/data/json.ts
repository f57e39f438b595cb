import JSON5 from 'json5';
import { messageOf, UserError } from '../errors.ts';

export type JsonObject = Record<string, unknown>;

const STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/.source;
const UNSAFE_NUMBER = /NaN|(?<![\d.])-?\d{16,}(?![\d.eE])/;
const STRING_OR_UNSAFE = new RegExp(`${STRING}|${UNSAFE_NUMBER.source}`, 'g');
const STRING_OR_BRACE = new RegExp(`(${STRING})(\\s*:)?|[{}]`, 'g');
// JSON5 reads only a few megabytes a second.
const MAX_JSON5_SIZE = 16 * 2 ** 20;
const MAX_DEPTH = 100;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The objects in a value, if it is a list. */
export function listObjects(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isObject) : [];
}

/** A value as a message quotes it. */
export function shown(value: unknown): string {
  const text = JSON.stringify(value) ?? 'nothing';
  return text.length > 60 ? `${text.slice(0, 60)}…` : text;
}

/** Parses JSON, with Python's bare NaN as null, comments and trailing commas. `line` is given for one line of JSON Lines. */
export function parseJson(text: string, file: string, line?: number): unknown {
  const value = parseLeniently(text, file, line);
  if (!isDeeperThan(value, MAX_DEPTH)) return value;
  throw new UserError(
    `${file}${line ? `, line ${line}` : ''}: values are nested over ${MAX_DEPTH} deep, which is the limit.`,
  );
}

function parseLeniently(text: string, file: string, line?: number): unknown {
  try {
    return JSON.parse(withSafeNumbers(text));
  } catch (error) {
    if (text.length > MAX_JSON5_SIZE) throw invalidJson(error, file, line);
  }
  try {
    return JSON5.parse(withSafeNumbers(text));
  } catch (error) {
    throw invalidJson(error, file, line);
  }
}

function isDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((inner) => isDeeperThan(inner, depth - 1));
}

/** The keys of a JSON object's text as written, repeats included. A parsed object moves integer-like keys first. */
export function keysAsWritten(text: string): string[] {
  const keys: string[] = [];
  let depth = 0;
  for (const [token, string, colon] of text.matchAll(STRING_OR_BRACE)) {
    if (token === '{') depth++;
    else if (token === '}') depth--;
    else if (colon && depth === 1) keys.push(JSON5.parse(string));
  }
  return keys;
}

/** A long id becomes a string, because a float would round it. */
function withSafeNumbers(text: string): string {
  if (!UNSAFE_NUMBER.test(text)) return text;
  return text.replace(STRING_OR_UNSAFE, (token) =>
    token === 'NaN' ? 'null' : token[0] === '"' ? token : `"${token}"`,
  );
}

function invalidJson(error: unknown, file: string, line?: number): UserError {
  const { lineNumber, columnNumber } = error as { lineNumber?: number; columnNumber?: number };
  const place = [file, (line ?? lineNumber) && `line ${line ?? lineNumber}`, columnNumber && `column ${columnNumber}`];
  const cause = messageOf(error).replace(/^JSON5: | at \d+:\d+$/g, '');
  const remedy = line
    ? 'JSON Lines has one whole object on each line.'
    : 'Mend it, or fetch it again if it is cut short.';
  return new UserError(`${place.filter(Boolean).join(', ')}: this is not valid JSON (${cause}). ${remedy}`);
}
