import studentQuantile from '@stdlib/stats-base-dists-t-quantile';
import { mean, range, varianceOfMean } from '../collections.ts';
import type { LabelOutcomes } from '../experiments/humset/outcomes.ts';

/** One run's score as a number for each episode or row. Their mean is the score, and their spread its sampling error. */
export type Contributions = number[];

export interface Estimate {
  mean: number;
  /** Half the width of the 95% interval. */
  ci95: number;
  seeds: number;
}

/** The interval is Student's, over seeds. A single seed has the one over its episodes or rows. */
export function overSeeds(runs: Contributions[]): Estimate {
  const values = runs.length > 1 ? runs.map(mean) : runs[0];
  return { mean: mean(values), ci95: halfWidth(varianceOfMean(values), values.length - 1), seeds: runs.length };
}

/**
 * Each pair is a run and its control, with one seed and on the same items. The interval counts both the seeds and the
 * items as samples: their variances add, with Satterthwaite's degrees of freedom.
 */
export function pairedDifference(pairs: [run: Contributions, control: Contributions][]): Estimate {
  const differences = pairs.map(([run, control]) => run.map((value, item) => value - control[item]));
  const [bySeed, byItem] = [differences.map(mean), meanByItem(differences)];
  if (pairs.length === 1) return overSeeds(differences);
  const [ofSeeds, ofItems] = [varianceOfMean(bySeed), varianceOfMean(byItem)];
  const variance = ofSeeds + ofItems;
  const freedom = variance ** 2 / (ofSeeds ** 2 / (bySeed.length - 1) + ofItems ** 2 / (byItem.length - 1));
  return { mean: mean(bySeed), ci95: halfWidth(variance, freedom), seeds: pairs.length };
}

function halfWidth(variance: number, degreesOfFreedom: number): number {
  return variance === 0 ? 0 : studentQuantile(0.975, degreesOfFreedom) * Math.sqrt(variance);
}

export function meanByItem(lists: Contributions[]): Contributions {
  return lists[0].map((_, item) => mean(lists.map((list) => list[item])));
}

/** F1 = 2 hits / (actual + predicted). */
export function macroF1Contributions(labels: LabelOutcomes[], rowCount: number): Contributions {
  return meanByItem(
    labels.map(({ actual, predicted }) => {
      const marks = countByRow([...actual, ...predicted], rowCount);
      const doubledHits = marks.map((count) => (count === 2 ? 2 : 0));
      return lineariseRatio(doubledHits, marks);
    }),
  );
}

/** Precision = hits / predicted. */
export function macroPrecisionContributions(labels: LabelOutcomes[], rowCount: number): Contributions {
  return meanByItem(
    labels.map(({ actual, predicted }) => {
      const hits = countByRow([...actual, ...predicted], rowCount).map((count) => (count === 2 ? 1 : 0));
      return lineariseRatio(hits, countByRow(predicted, rowCount));
    }),
  );
}

function countByRow(rows: number[], rowCount: number): number[] {
  const counts = range(rowCount).fill(0);
  for (const row of rows) counts[row]++;
  return counts;
}

/** The delta method gives each row's share of a ratio of two sums over rows. 0 / 0 counts as 0. */
function lineariseRatio(numerators: number[], denominators: number[]): Contributions {
  const denominator = mean(denominators) || 1;
  const ratio = mean(numerators) / denominator;
  return numerators.map((numerator, row) => ratio + (numerator - ratio * denominators[row]) / denominator);
}
