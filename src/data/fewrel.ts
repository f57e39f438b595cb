import { UserError } from '../errors.ts';
import { isObject, keysAsWritten, parseJson, shown } from './json.ts';
import { nameOf, readText } from './text-file.ts';

const INSTANCE_EXAMPLE = '{"tokens": ["Paris", "in", "France"], "h": ["Paris", "", [[0]]], "t": ["France", "", [[2]]]}';
const SET_SHAPE = '{"RELATION": [instance, …], …}';
const TEXTS_SHAPE = '{"RELATION": ["name", "description"], …}';
// A whole object on the first line, and more lines after it.
const JSON_LINES = /^\s*\{[^\n]*\}[^\S\n]*\n\s*\S/;

/** Word indices; `end` is exclusive. */
export interface Span {
  start: number;
  end: number;
}

/** A sentence, with the first mention of each entity. */
export interface Instance {
  tokens: string[];
  head: Span;
  tail: Span;
}

export interface RelationText {
  name: string;
  description: string;
}

/** FewRel's instances by relation, in the file's order. */
export function readRelationSet(path: string): Map<string, Instance[]> {
  const [file, text] = [nameOf(path), readText(path)];
  return relationSetOf(entriesOf(parseDocument(text, file), text, file, SET_SHAPE), file);
}

/** Instances in the file's order, from a relation set, a JSON array or JSON Lines. `-` is standard input. */
export function readInstances(path: string): Instance[] {
  const [file, text] = [nameOf(path), readText(path)];
  if (JSON_LINES.test(text)) return instancesOfLines(text, file);
  const value = parseDocument(text, file);
  if (Array.isArray(value)) return value.map((item, index) => instanceOf(item, `${file}, instance ${index + 1}`));
  if (isObject(value) && ('tokens' in value || 'h' in value)) return [instanceOf(value, file)];
  return [...relationSetOf(entriesOf(value, text, file, SET_SHAPE), file).values()].flat();
}

/** FewRel's `pid2name.json`. A relation may also have a name alone, and then its description is empty. */
export function readRelationTexts(path: string): Map<string, RelationText> {
  const [file, text] = [nameOf(path), readText(path)];
  const entries = entriesOf(parseDocument(text, file), text, file, TEXTS_SHAPE);
  return new Map(entries.map(([id, value]) => [id, relationTextOf(value, `${file}, relation "${id}"`)]));
}

export function parseDocument(text: string, file: string): unknown {
  if (text.trim()) return parseJson(text, file);
  throw new UserError(`${file} is empty. Check that it is the right file, and that it was saved in full.`);
}

function entriesOf(value: unknown, text: string, file: string, shape: string): [string, unknown][] {
  if (!isObject(value) || Object.keys(value).length === 0) {
    throw new UserError(`${file} holds ${shown(value)}, not relations. Write it as ${shape}.`);
  }
  const written = new Set<string>();
  for (const id of keysAsWritten(text)) {
    if (written.has(id)) throw new UserError(`${file}: relation "${id}" appears twice. Merge the two or rename one.`);
    if (Object.hasOwn(value, id)) written.add(id);
  }
  return [...new Set([...written, ...Object.keys(value)])].map((id) => [id, value[id]]);
}

function relationSetOf(entries: [string, unknown][], file: string): Map<string, Instance[]> {
  return new Map(entries.map(([id, value]) => [id, instancesOfRelation(value, `${file}, relation "${id}"`)]));
}

function instancesOfRelation(value: unknown, place: string): Instance[] {
  if (!Array.isArray(value)) {
    throw new UserError(`${place}: found ${shown(value)}, not a list of instances. Write the file as ${SET_SHAPE}.`);
  }
  return value.map((item, index) => instanceOf(item, `${place}, instance ${index + 1}`));
}

function instancesOfLines(text: string, file: string): Instance[] {
  return text
    .split('\n')
    .flatMap((json, index) =>
      json.trim() ? instanceOf(parseJson(json, file, index + 1), `${file}, line ${index + 1}`) : [],
    );
}

export function instanceOf(value: unknown, place: string): Instance {
  if (!isObject(value)) throw malformed(place, `found ${shown(value)}, not an instance`);
  const { tokens, h, t } = value;
  if (!Array.isArray(tokens) || !tokens.every((token) => typeof token === 'string')) {
    throw malformed(place, `"tokens" must be a list of words, and holds ${shown(tokens)}`);
  }
  return { tokens, head: spanOf(h, 'h', tokens, place), tail: spanOf(t, 't', tokens, place) };
}

function spanOf(entity: unknown, key: string, tokens: string[], place: string): Span {
  const indices: unknown = Array.isArray(entity) && Array.isArray(entity[2]) ? entity[2][0] : undefined;
  if (!Array.isArray(indices) || indices.length === 0 || !indices.every(Number.isInteger)) {
    throw malformed(place, `"${key}" must be [name, id, [[word indices]]], and holds ${shown(entity)}`);
  }
  const span = { start: indices[0], end: indices[0] + indices.length };
  const subject = `${place}: "${key}" is at words ${shown(indices)}`;
  if (indices.some((index, offset) => index !== span.start + offset)) {
    throw new UserError(`${subject}, which are not consecutive. List each word of the mention, such as [[3, 4, 5]].`);
  }
  if (span.start < 0 || span.end > tokens.length) {
    throw new UserError(`${subject}, but the sentence has ${tokens.length} words. Count words from 0.`);
  }
  return span;
}

function malformed(place: string, cause: string): UserError {
  return new UserError(`${place}: ${cause}. An instance looks like ${INSTANCE_EXAMPLE}.`);
}

function relationTextOf(value: unknown, place: string): RelationText {
  const parts: unknown[] = Array.isArray(value) ? value : [value];
  const [name, description] = [parts[0], parts[1] ?? ''];
  if (typeof name !== 'string' || !name.trim() || typeof description !== 'string' || parts.length > 2) {
    throw new UserError(`${place}: found ${shown(value)}, not a name and a description. Write it as ${TEXTS_SHAPE}.`);
  }
  return { name, description };
}
