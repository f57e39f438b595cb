// Ways to set each label's threshold on rows that the model has not trained on. Outcomes are indexed by category and row.
import { argMax, range, sum } from '../../collections.ts';
import type { Category } from './categories.ts';
import { logit, sigmoid } from './logistic-regression.ts';
import { measure, type Outcome, tuneThreshold } from './metrics.ts';

/** For a label of which no row tells anything. */
export const DEFAULT_THRESHOLD = 0.25;
/** The default counts for as much as this many rows. */
const DEFAULT_WEIGHT = 10;
/** Below this, a label that is given is wrong nine times in ten. */
const LOWEST_THRESHOLD = 0.1;
/** A label is given at most this many times as often as it occurs. */
const MOST_GIVEN = 1.5;

/** In logits, and nearest to zero first, so that a tie goes to the smallest. */
const SHIFTS = range(41)
  .map((index) => (index - 20) / 5)
  .sort((a, b) => Math.abs(a) - Math.abs(b));

/** Each label on its own, as in the HumSet paper. */
export function separateThresholds(outcomes: Outcome[][]): number[][] {
  return outcomes.map((own) => own[0].truth.map((_, label) => tuneThreshold(own, label)));
}

/**
 * For true probabilities, the best threshold is half of the best F1 (Lipton et al. 2014). With few positives, that F1
 * varies far less between samples than the threshold that reached it. One shift for all labels corrects a model that is
 * too sure or too shy. A label that never occurs starts from 0.5.
 */
export function pooledThresholds(outcomes: Outcome[][]): number[][] {
  const best = separateThresholds(outcomes).map(
    (thresholds, category) => measure(outcomes[category], thresholds).labels,
  );
  const limits = best.map((labels, category) => labels.map((_, label) => findFloodLimit(outcomes[category], label)));
  const candidates = SHIFTS.map((shift) =>
    best.map((labels, category) =>
      labels.map(({ f1 }, label) => Math.max(f1 === 0 ? 0.5 : sigmoid(logit(f1 / 2) + shift), limits[category][label])),
    ),
  );
  const totals = candidates.map((thresholds) =>
    sum(outcomes.map((own, category) => measure(own, thresholds[category]).averages.macro_f1)),
  );
  return candidates[argMax(totals)];
}

/**
 * Half of the best F1 again, but of the F1 that the probabilities themselves expect. Which rows have the label then
 * plays no part, so the same rows can give honest scores.
 */
export function expectedThresholds(outcomes: Outcome[][], categories: Category[]): number[][] {
  return categories.map(({ labels }, category) => {
    const own = outcomes[category];
    const trust = own.length / (own.length + DEFAULT_WEIGHT);
    return labels.map((_, label) => {
      const ranked = rankProbabilities(own, label);
      const actual = sum(ranked);
      let [hits, best] = [0, 0];
      for (const [rank, probability] of ranked.entries()) {
        hits += probability;
        best = Math.max(best, (2 * hits) / (rank + 1 + actual));
      }
      const found = Math.max(best / 2, LOWEST_THRESHOLD, findFloodLimit(own, label));
      return sigmoid(trust * logit(found) + (1 - trust) * logit(DEFAULT_THRESHOLD));
    });
  });
}

/** The lowest threshold that does not give a label too often. Where little is learned, the best F1 is from giving it always. */
function findFloodLimit(outcomes: Outcome[], label: number): number {
  const allowed = Math.round(MOST_GIVEN * (sum(outcomes.map(({ truth }) => truth[label])) + 0.5));
  const firstRefused = rankProbabilities(outcomes, label).at(allowed) ?? 0;
  // Just above it, so that rows that tie with it are refused too.
  return firstRefused + 1e-4 * firstRefused * (1 - firstRefused);
}

function rankProbabilities(outcomes: Outcome[], label: number): number[] {
  return outcomes.map(({ probabilities }) => probabilities[label]).sort((a, b) => b - a);
}
