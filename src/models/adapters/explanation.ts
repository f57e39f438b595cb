// The words behind a label, by occlusion: a word counts for as much as the label's logit falls without it.
// That needs nothing but probabilities, so it serves every model.
import { argMax, range } from '../../collections.ts';
import { logit } from './logistic-regression.ts';

/** Gives the probabilities of the labels to explain, by text and label. */
export type ScoreTexts = (texts: string[]) => Promise<number[][]>;

const MOST_WORDS = 3;
/** A word is named only if it counts for this share of what the strongest does. */
const LEAST_SHARE = 0.2;
/** A longer text is explained by its best window of this many words, so that the cost does not grow as a square. */
const WINDOW = 60;

const segmenter = new Intl.Segmenter('en', { granularity: 'word' });

/** For each label, the words that it rests on, strongest first. */
export async function findKeyWords(text: string, labelCount: number, score: ScoreTexts): Promise<string[][]> {
  const windows = cutWindows(text);
  const byWindow = await score(windows);
  const best = range(labelCount).map((label) => argMax(byWindow.map((probabilities) => probabilities[label])));
  const found: string[][] = [];
  for (const [window, labels] of Map.groupBy(range(labelCount), (label) => best[label])) {
    const words = listWords(windows[window]);
    const without = await score(words.map((word) => removeWords(windows[window], [word])));
    for (const label of labels) {
      const falls = without.map((own) => toLogit(byWindow[window][label]) - toLogit(own[label]));
      const least = LEAST_SHARE * Math.max(...falls);
      found[label] = range(words.length)
        .filter((index) => falls[index] > 0 && falls[index] >= least)
        .sort((a, b) => falls[b] - falls[a])
        .slice(0, MOST_WORDS)
        .map((index) => words[index]);
    }
  }
  return found;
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
