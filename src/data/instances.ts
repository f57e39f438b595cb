// One sentence with two entities, as FewRel, OpenNRE or a table gives it.
import { UserError } from '../errors.ts';
import { cellOf, type Row, textIn } from './columns.ts';
import { isObject, shown } from './json.ts';
import { type Instance, instanceOfText, type Mention, type Span, wordKey, wordsOf } from './mentions.ts';

const EXAMPLES =
  '{"text": "Paris is in France", "head": "Paris", "tail": "France"}, or as in FewRel ' +
  '{"tokens": ["Paris", "in", "France"], "h": ["Paris", "", [[0]]], "t": ["France", "", [[2]]]}';
/** Far above any sentence. It bounds the search for mentions. */
const MAX_SENTENCE_LENGTH = 100_000;
const MAX_NAME_LENGTH = 1000;

export function instanceOf(row: Row): Instance {
  const { place, cells } = row;
  const tokens = cells.tokens ?? cells.token;
  if (tokens !== undefined && cellOf(row, 'head') === undefined) {
    if (!Array.isArray(tokens) || !tokens.every((token) => typeof token === 'string')) {
      throw malformed(place, `"tokens" must be a list of words, and holds ${shown(tokens)}`);
    }
    return { tokens, head: wordSpan(row, 'h', tokens), tail: wordSpan(row, 't', tokens) };
  }
  const text = textIn(row, 'text');
  if (!text.trim()) throw malformed(place, 'there is no sentence in "text" or "tokens"');
  if (text.length > MAX_SENTENCE_LENGTH) {
    throw new UserError(`${place}: the text has over ${MAX_SENTENCE_LENGTH} characters. Give one sentence.`);
  }
  return instanceOfText(text, mentionIn(row, 'head', text), mentionIn(row, 'tail', text), place);
}

/** FewRel lists the words of every mention, of which the first is taken. OpenNRE gives one span. */
function wordSpan({ place, cells }: Row, key: 'h' | 't', tokens: string[]): Span {
  const entity = cells[key];
  const indices: unknown = Array.isArray(entity) && Array.isArray(entity[2]) ? entity[2][0] : undefined;
  const listed = isIntegers(indices) && indices.length > 0 ? indices : undefined;
  const span = listed ? { start: listed[0], end: listed[0] + listed.length } : spanIn(entity);
  if (!span) {
    const shapes = '[name, id, [[word indices]]] or {"pos": [start, end]}';
    throw malformed(place, `"${key}" must be ${shapes}, and holds ${shown(entity)}`);
  }
  const subject = `${place}: "${key}" is at words ${shown(listed ?? [span.start, span.end])}`;
  if (listed?.some((index, offset) => index !== span.start + offset)) {
    throw new UserError(`${subject}, which are not consecutive. List each word of the mention, such as [[3, 4, 5]].`);
  }
  if (span.start < 0 || span.end > tokens.length) {
    throw new UserError(`${subject}, but the sentence has ${tokens.length} words. Count words from 0.`);
  }
  if (span.start >= span.end) throw new UserError(`${subject}, which holds no word. The end is left out of a span.`);
  return span;
}

function mentionIn(row: Row, role: 'head' | 'tail', text: string): Mention {
  const entity = row.cells[role[0]];
  if (isObject(entity) && cellOf(row, role) === undefined) return spanIn(entity) ?? String(entity.name ?? '');

  const name = textIn(row, role).trim();
  if (name.length > MAX_NAME_LENGTH)
    throw new UserError(`${row.place}: the ${role} has over ${MAX_NAME_LENGTH} characters.`);
  const written = textIn(row, `${role}_start`).trim();
  if (!written) return name;
  const span = { start: Number(written), end: Number(written) + [...name].length };
  const spelling = (words: string): string => wordsOf(words).map(wordKey).join('');
  const found = [...text].slice(span.start, span.end).join('');
  if (Number.isInteger(span.start) && spelling(found) === spelling(name)) return span;
  throw new UserError(
    `${row.place}: the ${role} ${shown(name)} is not at character ${shown(written)} of the sentence. ` +
      `Count from 0, or leave ${role}_start empty.`,
  );
}

function spanIn(entity: unknown): Span | undefined {
  const position = isObject(entity) ? entity.pos : undefined;
  return isIntegers(position) && position.length === 2 ? { start: position[0], end: position[1] } : undefined;
}

function isIntegers(value: unknown): value is number[] {
  return Array.isArray(value) && value.every(Number.isInteger);
}

function malformed(place: string, cause: string): UserError {
  return new UserError(`${place}: ${cause}. An instance looks like ${EXAMPLES}.`);
}
