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

export interface Located {
  instance: Instance;
  /** Whether another pair of mentions would have fitted as well. */
  isAmbiguous: boolean;
  /** Whether an entity was found only as part of a longer word. */
  isPartial: boolean;
}

/** A span of UTF-16 code units. */
interface Match extends Span {
  /** The lower, the better the match. */
  rank: number;
}

const RANKS = { exact: 0, otherCase: 1, partOfWord: 2 };
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ーｰ\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
/** As in FewRel, punctuation is a word. So is each character of a script without spaces. */
export const WORD: RegExp = new RegExp(String.raw`(?:(?![${UNSPACED}])[\p{L}\p{M}\p{N}])+|\S\p{M}*`, 'gu');
/** These scripts join "and", "in" and the like to the front of a word. */
const TAKES_PREFIXES = /^[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Ethiopic}]/u;
const MAX_MENTIONS = 100;

/** Of the entities' mentions, takes the first pair that matches best and does not overlap, if there is such a pair. */
export function locateMentions(text: string, head: Mention, tail: Mention, place: string): Located {
  const [heads, tails] = Object.entries({ head, tail }).map(([role, mention]) =>
    typeof mention === 'string'
      ? findName(text, mention, `${place}: the ${role}`)
      : [convertSpan(text, mention, `${place}: the ${role}`)],
  );
  const pairs = heads.flatMap((head) => tails.map((tail) => ({ head, tail, rank: head.rank + tail.rank })));
  const apart = pairs.filter(({ head, tail }) => head.end <= tail.start || tail.end <= head.start);
  const [best, next] = (apart.length > 0 ? apart : pairs).toSorted((a, b) => a.rank - b.rank);

  // A word is cut where an entity starts or ends within it.
  const edges = [
    0,
    ...[best.head, best.tail].flatMap(({ start, end }) => [start, end]).sort((a, b) => a - b),
    text.length,
  ];
  const pieces = edges.slice(1).map((end, index) => splitWords(text.slice(edges[index], end)));
  const countWords = (edge: number): number => pieces.slice(0, edges.indexOf(edge)).flat().length;
  const toWords = ({ start, end }: Span): Span => ({ start: countWords(start), end: countWords(end) });
  return {
    instance: { tokens: pieces.flat(), head: toWords(best.head), tail: toWords(best.tail) },
    isAmbiguous: next?.rank === best.rank,
    isPartial: [best.head, best.tail].some(({ rank }) => rank === RANKS.partOfWord),
  };
}

export function splitWords(text: string): string[] {
  return text.match(WORD) ?? [];
}

/** Each word with its span of characters, counted as Python does. */
export function locateWords(text: string): (Span & { word: string })[] {
  let [unit, end] = [0, 0];
  return Array.from(text.matchAll(WORD), ({ 0: word, index }) => {
    // Only white space lies between words, and each of its characters is one code unit.
    const start = end + index - unit;
    [unit, end] = [index + word.length, start + [...word].length];
    return { word, start, end };
  });
}

/** What a word shares with itself in another letter case, Unicode form or style of quote. */
export function normaliseWord(word: string): string {
  return word
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[‘’]/, "'")
    .replace(/[“”]/, '"')
    .replace(/\p{Pd}/u, '-');
}

function convertSpan(text: string, { start, end }: Span, subject: string): Match {
  const characters = [...text];
  const before = characters.slice(0, start).join('');
  const mention = characters.slice(start, end).join('');
  if (start >= 0 && end <= characters.length && mention.trim()) {
    return { start: before.length, end: before.length + mention.length, rank: RANKS.exact };
  }
  throw new UserError(
    `${subject} is at characters ${start} to ${end}, which are not part of the sentence's ${characters.length}. ` +
      'Count from 0, and leave the end out.',
  );
}

function findName(text: string, name: string, subject: string): Match[] {
  const sought = splitWords(name);
  if (sought.length === 0) throw new UserError(`${subject} is empty. Write it as it stands in the sentence.`);
  const words = [...text.matchAll(WORD)].map(({ 0: word, index }) => ({ word, key: normaliseWord(word), index }));
  const keys = sought.map(normaliseWord);
  const whole: Match[] = [];
  for (let first = 0; first + keys.length <= words.length && whole.length < MAX_MENTIONS; first++) {
    if (!keys.every((key, offset) => words[first + offset].key === key)) continue;
    const last = words[first + keys.length - 1];
    const isExact = sought.every((word, offset) => words[first + offset].word === word);
    whole.push({
      start: words[first].index,
      end: last.index + last.word.length,
      rank: isExact ? RANKS.exact : RANKS.otherCase,
    });
  }
  const matches = whole.length > 0 ? whole : findInWords(text, sought, new Set(words.map(({ index }) => index)));
  if (matches.length > 0) return matches;
  throw new UserError(`${subject} ${shown(name)} is not in the sentence. Write it as it stands there.`);
}

/** A name with a suffix, as in "Deutschlands" or "서울은". Its letter case must agree, so that "US" is not found in "useful". */
function findInWords(text: string, sought: string[], wordStarts: Set<number>): Match[] {
  // A digit after a digit makes another number, not a suffix.
  const pattern = new RegExp(String.raw`${sought.map(RegExp.escape).join(String.raw`\s*`)}(?!(?<=\d)\d)`, 'gu');
  return [...text.matchAll(pattern)]
    .filter(({ index }) => wordStarts.has(index) || TAKES_PREFIXES.test(sought[0]))
    .slice(0, MAX_MENTIONS)
    .map(({ 0: found, index }) => ({ start: index, end: index + found.length, rank: RANKS.partOfWord }));
}
