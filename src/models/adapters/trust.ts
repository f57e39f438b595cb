// How far each label can be trusted, from rows that the model has not trained on.
import { estimateShare, type Proportion } from '../raps/intervals.ts';

/** Rows are counted from 0. */
export interface LabelRows {
  /** The rows that have the label. */
  actual: number[];
  /** The rows that the model gave it to. */
  predicted: number[];
}

export type Verdict = 'reliable' | 'check by hand' | 'mostly wrong' | 'mostly missed' | 'too few rows to tell';

export interface Trust {
  rows: number;
  given: number;
  /** Each has a 95% interval, and is left out where it would rest on too few rows. */
  precision?: Proportion;
  recall?: Proportion;
  verdict: Verdict;
}

export const FEWEST_ROWS = 10;
/** A label is reliable when both of its intervals lie above this. */
export const RELIABLE_FROM = 0.6;

/** `documents` numbers each row's document. Rows of one document are alike, so they count for less than separate ones. */
export function assessLabel({ actual, predicted }: LabelRows, documents?: number[]): Trust {
  function estimate(cases: number[], hits: Set<number>): Proportion | undefined {
    if (cases.length < FEWEST_ROWS) return undefined;
    const byDocument = Map.groupBy(cases, (row) => documents?.[row] ?? row).values();
    return estimateShare(Array.from(byDocument, (rows) => rows.map((row) => hits.has(row))));
  }
  const [precision, recall] = [estimate(predicted, new Set(actual)), estimate(actual, new Set(predicted))];
  return { rows: actual.length, given: predicted.length, precision, recall, verdict: judge(precision, recall) };
}

function judge(precision?: Proportion, recall?: Proportion): Verdict {
  if (precision && precision.high < 0.5) return 'mostly wrong';
  if (recall && recall.high < 0.5) return 'mostly missed';
  if (!precision || !recall) return 'too few rows to tell';
  return Math.min(precision.low, recall.low) >= RELIABLE_FROM ? 'reliable' : 'check by hand';
}
