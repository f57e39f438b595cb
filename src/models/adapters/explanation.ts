// The words behind a label, by occlusion: a word counts for as much as the label's logit falls without it.
// That needs nothing but probabilities, so it serves every model.
import { argMax, range } from '../../collections.ts';
import { logit } from './logistic-regression.ts';

/** Gives probabilities by text and label. */
export type ScoreTexts = (texts: string[]) => Promise<number[][]>;

const MOST_WORDS = 3;
/** A word is named only if it counts for this share of what the strongest does. */
const LEAST_SHARE = 0.2;
/** A longer text is explained by its best window of this many words, so that the cost does not grow as a square. */
const WINDOW = 60;

const segmenter = new Intl.Segmenter('en', { granularity: 'word' });

export interface TaggedText {
  text: string;
  /** Those to explain, by their places in what `ScoreTexts` gives. */
  labels: number[];
}

/** By text and label, the words that the label rests on, strongest first. Many texts at once fill the model's batches. */
export async function findKeyWords(texts: TaggedText[], score: ScoreTexts): Promise<string[][][]> {
  async function scoreGroups(groups: string[][]): Promise<number[][][]> {
    const scores = (await score(groups.flat())).values();
    return groups.map(({ length }) => scores.take(length).toArray());
  }
  const windows = texts.map(({ text, labels }) => (labels.length > 0 ? cutWindows(text) : []));
  const byWindow = await scoreGroups(windows);
  const chosen = texts.flatMap(({ labels }, text) => {
    const grouped = Map.groupBy(labels, (label) => argMax(byWindow[text].map((probabilities) => probabilities[label])));
    return Array.from(grouped, ([index, own]) => {
      const window = windows[text][index];
      return { text, labels: own, window, whole: byWindow[text][index], words: listWords(window) };
    });
  });
  const without = await scoreGroups(
    chosen.map(({ window, words }) => words.map((word) => removeWords(window, [word]))),
  );
  const found = texts.map((): string[][] => []);
  for (const [index, { text, labels, whole, words }] of chosen.entries()) {
    for (const label of labels) {
      const falls = without[index].map((own) => toLogit(whole[label]) - toLogit(own[label]));
      found[text][texts[text].labels.indexOf(label)] = pickStrongest(words, falls);
    }
  }
  return found;
}

function pickStrongest(words: string[], falls: number[]): string[] {
  const least = LEAST_SHARE * Math.max(...falls);
  return range(words.length)
    .filter((index) => falls[index] > 0 && falls[index] >= least)
    .sort((a, b) => falls[b] - falls[a])
    .slice(0, MOST_WORDS)
    .map((index) => words[index]);
}

/** Each word once, whatever its case. */
export function listWords(text: string): string[] {
  const words = [...segmenter.segment(text)].filter(({ isWordLike }) => isWordLike).map(({ segment }) => segment);
  return [...Map.groupBy(words, (word) => word.toLowerCase()).values()].map(([first]) => first);
}

/** Removes every use of each word, as one that stayed would stand in for the others. */
export function removeWords(text: string, words: string[]): string {
  const removed = new Set(words.map((word) => word.toLowerCase()));
  return Array.from(segmenter.segment(text), ({ segment }) => (removed.has(segment.toLowerCase()) ? '' : segment)).join(
    '',
  );
}

/** Windows overlap by half. */
function cutWindows(text: string): string[] {
  const starts = [...segmenter.segment(text)].filter(({ isWordLike }) => isWordLike).map(({ index }) => index);
  const count = Math.max(1, Math.ceil((2 * starts.length) / WINDOW) - 1);
  return range(count).map((index) => {
    const first = (index * WINDOW) / 2;
    return text.slice(first === 0 ? 0 : starts[first], starts[first + WINDOW]);
  });
}

/** An empty text has a probability of 0, and a sure model can reach 1. */
function toLogit(probability: number): number {
  return logit(Math.min(Math.max(probability, 1e-12), 1 - 1e-12));
}
