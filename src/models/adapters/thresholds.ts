// Ways to set each label's threshold on rows that the model has not trained on. Outcomes are indexed by category and row.
import { argMax, range, sum } from '../../collections.ts';
import { Random } from '../../engine/random.ts';
import type { Category } from './categories.ts';
import { logit, sigmoid } from './logistic-regression.ts';
import { measure, type Outcome, tuneThreshold } from './metrics.ts';

type Predicted = Pick<Outcome, 'probabilities'>;

/** For a label of which no row tells anything. */
export const DEFAULT_THRESHOLD = 0.25;
/** The default counts for as much as this many rows. */
const DEFAULT_WEIGHT = 10;
/** A row that is less likely than this to have a label is not worth reading for it. */
const LOWEST_THRESHOLD = 0.05;
/** A label is given at most this many times as often as it occurs. */
const MOST_GIVEN = 1.5;
/** More untagged rows than this take time to encode, and hardly move a threshold. */
export const MOST_UNTAGGED = 3000;

/** In logits, and nearest to zero first, so that a tie goes to the smallest. */
const SHIFTS = range(41)
  .map((index) => (index - 20) / 5)
  .sort((a, b) => Math.abs(a) - Math.abs(b));

/** Each label on its own, as in the HumSet paper. */
export function separateThresholds(outcomes: Outcome[][]): number[][] {
  return outcomes.map((own) => own[0].truth.map((_, label) => tuneThreshold(own, label)));
}

/** As `expectedThresholds`, and then one shift for all labels corrects a model that is too sure or too shy. */
export function pooledThresholds(outcomes: Outcome[][]): number[][] {
  const starts = outcomes.map((own) =>
    own[0].truth.map((_, label) => {
      const ranked = rankProbabilities(own, label);
      return { ideal: findIdealThreshold(ranked), limit: findFloodLimit(ranked, countPositives(own, label)) };
    }),
  );
  const candidates = SHIFTS.map((shift) =>
    starts.map((labels) => labels.map(({ ideal, limit }) => Math.max(sigmoid(logit(ideal) + shift), limit))),
  );
  const totals = candidates.map((thresholds) =>
    sum(outcomes.map((own, category) => measure(own, thresholds[category]).averages.macro_f1)),
  );
  return candidates[argMax(totals)];
}

/**
 * Thresholds from the probabilities alone, but for the flood limit. So the same rows can give honest scores, and rows
 * without labels can count too. `typical` stands for the text that is to be tagged, where the labelled rows may not.
 */
export function expectedThresholds(
  outcomes: Outcome[][],
  categories: Category[],
  typical: Predicted[][] = outcomes,
): number[][] {
  return categories.map(({ labels }, category) => {
    const own = outcomes[category];
    const trust = own.length / (own.length + DEFAULT_WEIGHT);
    return labels.map((_, label) => {
      const ranked = rankProbabilities(typical[category], label);
      const found = sigmoid(trust * logit(findIdealThreshold(ranked)) + (1 - trust) * logit(DEFAULT_THRESHOLD));
      // The labelled rows tell how many rows have the label for each that the model expects to.
      const correction = countPositives(own, label) / (sum(rankProbabilities(own, label)) || 1);
      return Math.max(found, findFloodLimit(ranked, correction * sum(ranked)));
    });
  });
}

/** A sample of a sheet, with its tagged and untagged rows in proportion. `predict` is given the untagged ones. */
export async function sampleSheet<Row>(
  heldOut: Outcome[][],
  untagged: Row[],
  predict: (rows: Row[]) => Promise<Predicted[][]>,
): Promise<Predicted[][]> {
  if (untagged.length === 0) return heldOut;
  const share = Math.min(1, MOST_UNTAGGED / untagged.length);
  const pick = <Item>(items: Item[]): Item[] => new Random('sheet').upTo(items, Math.round(share * items.length));
  const predicted = await predict(pick(untagged));
  return heldOut.map((own, category) => [...pick(own), ...predicted[category]]);
}

/**
 * For true probabilities, the best threshold is half of the best F1 (Lipton et al. 2014). This takes the F1 that the
 * probabilities themselves expect, which with few positives varies far less between samples than a measured one.
 */
function findIdealThreshold(ranked: number[]): number {
  const expected = sum(ranked);
  let [hits, best] = [0, 0];
  for (const [rank, probability] of ranked.entries()) {
    hits += probability;
    best = Math.max(best, (2 * hits) / (rank + 1 + expected));
  }
  return Math.max(best / 2, LOWEST_THRESHOLD);
}

/** The lowest threshold that does not give a label too often. Where little is learned, the best F1 is from giving it always. */
function findFloodLimit(ranked: number[], occurrences: number): number {
  // The margin keeps rounding error from deciding a half.
  const firstRefused = ranked.at(Math.round(MOST_GIVEN * occurrences + 1e-6)) ?? 0;
  // Just above it, so that rows that tie with it are refused too.
  return firstRefused + 1e-4 * firstRefused * (1 - firstRefused);
}

function countPositives(outcomes: Outcome[], label: number): number {
  return sum(outcomes.map(({ truth }) => truth[label]));
}

function rankProbabilities(rows: Predicted[], label: number): number[] {
  return rows.map(({ probabilities }) => probabilities[label]).sort((a, b) => b - a);
}
