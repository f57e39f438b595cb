// Ways to set each label's threshold on validation. Outcomes are indexed by category and row.
import { argMax, range, sum } from '../../collections.ts';
import { measure, type Outcome, tuneThreshold } from './metrics.ts';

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
 * too sure or too shy. A label that never occurs keeps 0.5.
 */
export function pooledThresholds(outcomes: Outcome[][]): number[][] {
  const best = separateThresholds(outcomes).map(
    (thresholds, category) => measure(outcomes[category], thresholds).labels,
  );
  const candidates = SHIFTS.map((shift) =>
    best.map((labels) => labels.map(({ f1 }) => (f1 === 0 ? 0.5 : f1 / (f1 + (2 - f1) * Math.exp(-shift))))),
  );
  const totals = candidates.map((thresholds) =>
    sum(outcomes.map((own, category) => measure(own, thresholds[category]).averages.macro_f1)),
  );
  return candidates[argMax(totals)];
}
