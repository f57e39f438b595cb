// Which rows are most worth a person's time: those whose labels look wrong, and those that the model is unsure of.
import { argMax, mean, range, sum } from '../../collections.ts';
import type { Outcome } from './metrics.ts';

/** The label of a row that the model disagrees with most. */
export interface Doubt {
  row: number;
  category: number;
  label: number;
  /** The probability that the model gives to what the file says of that label. */
  agreement: number;
}

/** Every row, the most doubtful first. `outcomes` is by category and row, from models that have not seen the row. */
export function rankDoubts(outcomes: Outcome[][]): Doubt[] {
  const doubts = range(outcomes[0].length).map((row) => {
    const candidates = outcomes.flatMap((own, category) => {
      const { truth, probabilities } = own[row];
      return probabilities.map((value, label) => ({
        row,
        category,
        label,
        agreement: truth[label] ? value : 1 - value,
      }));
    });
    return candidates[argMax(candidates.map(({ agreement }) => -agreement))];
  });
  return doubts.sort((a, b) => a.agreement - b.agreement);
}

export interface Candidate {
  /** By label. */
  probabilities: number[];
  /** The ids of its text's tokens. */
  tokens: number[];
}

/** A long text is unsure of more labels, but teaches less about each, and takes longer to read. */
const LENGTH_POWER = 0.15;
/** How much a picked row settles of the doubt about rows with the same words. */
const REDUNDANCY = 20;
/** Rows are picked from a shortlist this many times as long. */
const SHORTLIST = 15;

/**
 * Uncertainty sampling with diversity. A row is worth the summed variance p(1 − p) of its labels, each divided by the
 * root of how common the label is, or rare labels would never get a row. Each pick lowers the worth of rows like it,
 * and so does each row that is `labelled` already.
 */
export function pickInformativeRows(candidates: Candidate[], count: number, labelled: Candidate[] = []): number[] {
  const labels = range(candidates[0]?.probabilities.length ?? 0);
  const scales = labels.map((label) => Math.sqrt(mean(candidates.map((own) => own.probabilities[label]))) || 1);
  const rows = candidates.map(({ probabilities, tokens }, row) => {
    const variances = probabilities.map(toVariance);
    const worths = variances.map((value, label) => value / scales[label] / (tokens.length || 1) ** LENGTH_POWER);
    return { row, variances, worths, worth: sum(worths) };
  });
  const weighWords = createWordWeigher([...candidates, ...labelled].map(({ tokens }) => tokens));
  const open = rows
    .sort((a, b) => b.worth - a.worth)
    .slice(0, SHORTLIST * count)
    .map((own) => ({ ...own, words: weighWords(candidates[own.row].tokens), settled: labels.map(() => 0), seen: 0 }));
  const known = labelled.map((own) => ({
    words: weighWords(own.tokens),
    variances: own.probabilities.map(toVariance),
  }));
  const picked: number[] = [];
  while (picked.length < count && open.length > 0) {
    // A row's worth only falls, so the best need be the only one that is brought up to date (Minoux's lazy greedy).
    const best = open.shift() as (typeof open)[number];
    if (best.seen === known.length) {
      known.push(best);
      picked.push(best.row);
      continue;
    }
    for (const { words, variances } of known.slice(best.seen)) {
      let cosine = 0;
      for (const [token, weight] of words) cosine += weight * (best.words.get(token) ?? 0);
      for (const label of labels) best.settled[label] += cosine * variances[label];
    }
    best.seen = known.length;
    best.worth = sum(best.worths.map((worth, label) => worth / (1 + REDUNDANCY * best.settled[label])));
    open.splice(open.findLastIndex(({ worth }) => worth > best.worth) + 1, 0, best);
  }
  return picked;
}

function toVariance(probability: number): number {
  return probability * (1 - probability);
}

/** Gives a text's distinct tokens with their inverse document frequencies, at unit length. */
function createWordWeigher(texts: number[][]): (tokens: number[]) => Map<number, number> {
  const counts = new Map<number, number>();
  for (const tokens of texts) for (const token of new Set(tokens)) counts.set(token, (counts.get(token) ?? 0) + 1);
  return (tokens) => {
    const distinct = [...new Set(tokens)];
    const weights = distinct.map((token) => Math.log(texts.length / (counts.get(token) as number)));
    const length = Math.sqrt(sum(weights.map((weight) => weight ** 2))) || 1;
    return new Map(distinct.map((token, index) => [token, weights[index] / length]));
  };
}
