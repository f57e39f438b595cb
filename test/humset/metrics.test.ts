import { describe, expect, test } from 'vitest';
import { measure, type Outcome, scoreCategory, tuneThreshold } from '../../src/models/adapters/metrics.ts';
import { fixtureJson } from '../support/numeric.ts';

interface Case {
  truth: number[][];
  probabilities: number[][];
  thresholds: number[];
  expected: { labels: object[] };
  best_f1: number[];
}

const close = (figures: object): object =>
  Object.fromEntries(Object.entries(figures).map(([name, value]) => [name, expect.closeTo(value, 12)]));

describe.each<Case>(fixtureJson('metrics', 'cases.json'))("scikit-learn's case %#", (reference) => {
  const outcomes = reference.truth.map(
    (truth, row): Outcome => ({ truth, probabilities: reference.probabilities[row] }),
  );

  test('has the same scores', () => {
    const { labels, ...averages } = reference.expected;
    expect(measure(outcomes, reference.thresholds)).toEqual({ averages: close(averages), labels: labels.map(close) });
  });

  test('reaches its best F1 with tuned thresholds', () => {
    const tuned = reference.thresholds.map((_, label) => tuneThreshold(outcomes, label));
    expect(measure(outcomes, tuned).labels.map(({ f1 }) => f1)).toEqual(
      reference.best_f1.map((f1) => expect.closeTo(f1, 12)),
    );
  });
});

const outcomes: Outcome[] = [
  { truth: [1, 0], probabilities: [0.375, 0.875], lang: 'fr' },
  { truth: [0, 0], probabilities: [0.125, 0.125], lang: 'en' },
];

test('a threshold lies between two rows, and is 0.5 for a label that never occurs', () => {
  expect([0, 1].map((label) => tuneThreshold(outcomes, label))).toEqual([0.25, 0.5]);
});

test('a category is scored with its thresholds, at 0.5, and by language', () => {
  expect(scoreCategory(['a', 'b'], outcomes, [0.25, 0.5])).toMatchObject({
    macro_f1: 0.5,
    at_0_5: { macro_f1: 0 },
    labels: { a: { f1: 1, threshold: 0.25, at_0_5: { f1: 0 } } },
    by_lang: { en: { rows: 1, macro_f1: 0 }, fr: { rows: 1, macro_f1: 0.5 } },
  });
});
