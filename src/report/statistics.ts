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

/** F1 is a ratio of two sums over rows, so the delta method gives each row's share of it. */
export function macroF1Contributions(labels: LabelOutcomes[], rowCount: number): Contributions {
  return meanByItem(
    labels.map(({ actual, predicted }) => {
      const marks = range(rowCount).fill(0);
      for (const row of [...actual, ...predicted]) marks[row]++;
      const meanMarks = mean(marks) || 1;
      const doubledHits = marks.map((count) => (count === 2 ? 2 : 0));
      const f1 = mean(doubledHits) / meanMarks;
      return marks.map((count, row) => f1 + (doubledHits[row] - f1 * count) / meanMarks);
    }),
  );
}
