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

/**
 * Uncertainty sampling: every row, by the summed variance p(1 − p) of its labels. Each is divided by the root of how
 * common the label is, or rare labels would never get a row. `probabilities` is by row and label.
 */
export function rankByUncertainty(probabilities: number[][]): number[] {
  const scales = (probabilities[0] ?? []).map(
    (_, label) => Math.sqrt(mean(probabilities.map((own) => own[label]))) || 1,
  );
  const values = probabilities.map((own) => sum(own.map((value, label) => (value * (1 - value)) / scales[label])));
  return range(values.length).sort((a, b) => values[b] - values[a]);
}
