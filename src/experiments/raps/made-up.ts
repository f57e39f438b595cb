// Made-up relations, which teach direction. In real data the kinds of the two entities nearly always show which is the
// head, so a model never learns to read "A hired B" differently from "B hired A". Here both names are of one kind.
import { range } from '../../collections.ts';
import { type Instance, type Span, splitWords } from '../../data/mentions.ts';
import type { Random } from '../../engine/random.ts';
import { ONE_WAY, TWO_WAY } from './phrases.ts';

/** A and B are the names, X is the phrase, and E ends a sentence that still needs a verb. */
const FRAMES = {
  plain: ['A X B', 'A X B', 'A X B', 'A, which X B, E', 'A, who X B, E', 'it was A that X B', 'B, which A X, E'],
  passive: ['A was X by B', 'A is X by B', 'A has been X by B', 'A, X by B, E', 'A, which was X by B, E', 'B-X A E'],
  role: ['A is the X of B', 'A was a X of B', 'A, the X of B, E', "B's X A E", 'B and its X A E', 'the X of B is A'],
  act: ['A announced its X of B', "A's X of B E", 'the X of B by A E'],
  mutual: ['A and B are Xs', 'A and B have been Xs'],
};
const OPENINGS = ['', '', '', 'last year,', 'reports say that', 'in 1998,'];
const ENDINGS = ['', '', 'in 2004', 'on Monday', 'for many years', ', officials said'];
const PREDICATES = ['drew no comment', 'came up in a statement', 'was in the news', 'was well known'];
const MAX_NAME_WORDS = 3;

/** One way to say a relation. */
interface Wording {
  words: string;
  frames: string[];
  /** What a user might call the relation that it states, from A to B. */
  name: string;
  /** Whether A is the tail. */
  isBackward: boolean;
}

export interface MadeUpRelation {
  name: string;
  instances: Instance[];
}

function parseWordings(list: string, isBackward: boolean, roleFrames = FRAMES.role): Wording[] {
  return list.split(', ').flatMap((phrase): Wording[] => {
    const words = phrase.replace(/^(the|its) |\*$/, '');
    if (phrase.startsWith('the ')) return [{ words, frames: roleFrames, name: `${words} of`, isBackward }];
    if (phrase.startsWith('its ')) return [{ words, frames: FRAMES.act, name: words, isBackward }];
    const active = { words, frames: FRAMES.plain, name: words, isBackward };
    if (!phrase.endsWith('*')) return [active];
    return [active, { words, frames: FRAMES.passive, name: `${words} by`, isBackward: !isBackward }];
  });
}

const RELATIONS: Wording[][] = [
  ...ONE_WAY.map(([forward, backward]) => [...parseWordings(forward, false), ...parseWordings(backward, true)]),
  ...TWO_WAY.map((list) =>
    [false, true].flatMap((way) => parseWordings(list, way, [...FRAMES.role, ...FRAMES.mutual])),
  ),
];

/** `drawTwo` gives two instances of one real relation, whose entities lend their names. */
export function makeUpRelations(
  count: number,
  sentences: number,
  drawTwo: () => Instance[],
  random: Random,
): MadeUpRelation[] {
  function makeInstance({ words, frames }: Wording, isReversed: boolean): Instance {
    const role = random.pick(['head', 'tail'] as const);
    const [A, B] = drawTwo().map((instance) =>
      instance.tokens.slice(instance[role].start, instance[role].end).slice(0, MAX_NAME_WORDS),
    );
    const frame = random.pick(frames).replace('E', random.pick(PREDICATES)).replace('X', words);
    const tokens: string[] = [];
    const spans: Record<string, Span> = {};
    for (const word of splitWords(`${random.pick(OPENINGS)} ${frame} ${random.pick(ENDINGS)}.`)) {
      const name = word === 'A' ? A : word === 'B' ? B : undefined;
      if (name) spans[word] = { start: tokens.length, end: tokens.length + name.length };
      tokens.push(...(name ?? [word]));
    }
    return isReversed ? { tokens, head: spans.B, tail: spans.A } : { tokens, head: spans.A, tail: spans.B };
  }

  return random.sample(RELATIONS, count).map((wordings) => {
    // The name sets which way the relation runs: "hired" and "hired by" have opposite heads.
    const { name, isBackward } = random.pick(wordings);
    const chosen = range(sentences).map(() => random.pick(wordings));
    return { name, instances: chosen.map((wording) => makeInstance(wording, wording.isBackward !== isBackward)) };
  });
}
