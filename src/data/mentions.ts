// From a sentence as plain text, and its two entities, to words and spans of words.
import { UserError } from '../errors.ts';
import { shown } from './json.ts';

/** `end` is exclusive. */
export interface Span {
  start: number;
  end: number;
}

/** A sentence, with one mention of each entity as a span of words. */
export interface Instance {
  tokens: string[];
  head: Span;
  tail: Span;
}

/** A name to look for, or a span of characters, counted as Python does. */
export type Mention = string | Span;

const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
/** As in FewRel, punctuation is a word. So is each character of a script without spaces. */
const WORD = new RegExp(String.raw`(?:(?![${UNSPACED}])[\p{L}\p{M}\p{N}])+|\S\p{M}*`, 'gu');
const MAX_MENTIONS = 100;

/** Of an entity's mentions, takes the first that does not overlap the other entity's, if there is such a pair. */
export function instanceOfText(text: string, head: Mention, tail: Mention, place: string): Instance {
  const characters = [...text];
  const cuts = [head, tail].flatMap((mention) => (typeof mention === 'string' ? [] : [mention.start, mention.end]));
  const edges = [0, ...cuts.sort((a, b) => a - b), characters.length];
  const pieces = edges.slice(1).map((end, index) => wordsOf(characters.slice(edges[index], end).join('')));
  const tokens = pieces.flat();
  const wordAt = (character: number): number => pieces.slice(0, edges.indexOf(character)).flat().length;

  const [heads, tails] = Object.entries({ head, tail }).map(([role, mention]): Span[] => {
    if (typeof mention === 'string') {
      const spans = findAll(tokens, wordsOf(mention));
      if (spans.length > 0) return spans;
      const cause = mention.trim() ? `${shown(mention)} is not in the sentence` : 'is empty';
      throw new UserError(`${place}: the ${role} ${cause}. Write it as it stands there, in whole words.`);
    }
    const span = { start: wordAt(mention.start), end: wordAt(mention.end) };
    if (mention.start >= 0 && mention.end <= characters.length && span.start < span.end) return [span];
    throw new UserError(
      `${place}: the ${role} is at characters ${mention.start} to ${mention.end}, which are not part of the ` +
        `sentence's ${characters.length}. Count from 0, and leave the end out.`,
    );
  });
  const pairs = heads.flatMap((head) => tails.map((tail) => ({ head, tail })));
  return { tokens, ...(pairs.find(({ head, tail }) => head.end <= tail.start || tail.end <= head.start) ?? pairs[0]) };
}

export function wordsOf(text: string): string[] {
  return text.match(WORD) ?? [];
}

/** What a word shares with itself in another letter case, Unicode form or style of quote. */
export function wordKey(word: string): string {
  return word
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[‘’]/, "'")
    .replace(/[“”]/, '"')
    .replace(/\p{Pd}/u, '-');
}

/** Mentions in the name's own letter case come first, so that "US" is not taken for "us". */
function findAll(tokens: string[], name: string[]): Span[] {
  if (name.length === 0) return [];
  const [keys, wanted] = [tokens.map(wordKey), name.map(wordKey)];
  const startsIn = (words: string[], sought: string[]): number[] =>
    [...words.keys()].filter((start) => sought.every((word, offset) => words[start + offset] === word));
  const starts = new Set([...startsIn(tokens, name), ...startsIn(keys, wanted)]);
  return [...starts].slice(0, MAX_MENTIONS).map((start) => ({ start, end: start + name.length }));
}
