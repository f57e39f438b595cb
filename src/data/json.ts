import JSON5 from 'json5';
import { messageOf, UserError } from '../errors.ts';

export type JsonObject = Record<string, unknown>;

const STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/.source;
const STRING_OR_NAN = new RegExp(`${STRING}|NaN`, 'g');
const STRING_OR_BRACE = new RegExp(`(${STRING})(\\s*:)?|[{}]`, 'g');
// JSON5 reads only a few megabytes a second.
const MAX_JSON5_SIZE = 16 * 2 ** 20;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A value as a message quotes it. */
export function shown(value: unknown): string {
  const text = JSON.stringify(value) ?? 'nothing';
  return text.length > 60 ? `${text.slice(0, 60)}…` : text;
}

/** Parses JSON, with Python's bare NaN as null, comments and trailing commas. `line` is given for one line of JSON Lines. */
export function parseJson(text: string, file: string, line?: number): unknown {
  try {
    return JSON.parse(nanToNull(text));
  } catch (error) {
    if (text.length > MAX_JSON5_SIZE) throw invalidJson(error, file, line);
  }
  try {
    return JSON5.parse(nanToNull(text));
  } catch (error) {
    throw invalidJson(error, file, line);
  }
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

function nanToNull(text: string): string {
  return text.includes('NaN') ? text.replace(STRING_OR_NAN, (token) => (token === 'NaN' ? 'null' : token)) : text;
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
