// Multi-label scores as scikit-learn gives them with zero_division=0. A label is predicted where p ≥ its threshold.
import { mean, sum } from '../../collections.ts';
import type { Recipe } from './recipes.ts';

/** One row's answer for one category, label by label. */
export interface Outcome {
  truth: number[];
  probabilities: number[];
  lang?: string;
}

export interface LabelFigures {
  precision: number;
  recall: number;
  f1: number;
  support: number;
}

export interface Averages {
  macro_f1: number;
  macro_precision: number;
  macro_recall: number;
  micro_f1: number;
}

type WithHalf<Figures> = Figures & { at_0_5: Figures };

export interface CategoryScore extends WithHalf<Averages> {
  rows: number;
  /** The labels that are left out of the macro scores, as no row has them. If that is all, those are null. */
  absent?: string[];
  labels: Record<string, WithHalf<LabelFigures> & { threshold: number }>;
  by_lang?: Record<string, WithHalf<Averages> & { rows: number }>;
}

interface Counts {
  hits: number;
  predicted: number;
  actual: number;
}

function figuresOf({ hits, predicted, actual }: Counts): LabelFigures {
  return {
    precision: hits / (predicted || 1),
    recall: hits / (actual || 1),
    f1: (2 * hits) / (predicted + actual || 1),
    support: actual,
  };
}

export function measure(
  outcomes: Outcome[],
  thresholds: number[],
  averages: Recipe['averages'] = 'all',
): { averages: Averages; labels: LabelFigures[] } {
  const counts = thresholds.map((threshold, label): Counts => {
    const predicted = outcomes.filter(({ probabilities }) => probabilities[label] >= threshold);
    const positives = (rows: Outcome[]): number => sum(rows.map(({ truth }) => truth[label]));
    return { hits: positives(predicted), predicted: predicted.length, actual: positives(outcomes) };
  });
  const labels = counts.map(figuresOf);
  const averaged = labels.filter(({ support }) => averages === 'all' || support > 0);
  const macro = (figure: keyof LabelFigures): number => mean(averaged.map((label) => label[figure]));
  const total = (count: keyof Counts): number => sum(counts.map((label) => label[count]));
  const micro = figuresOf({ hits: total('hits'), predicted: total('predicted'), actual: total('actual') });
  return {
    averages: {
      macro_f1: macro('f1'),
      macro_precision: macro('precision'),
      macro_recall: macro('recall'),
      micro_f1: micro.f1,
    },
    labels,
  };
}

/**
 * The threshold with the best F1 for one label. It lies midway between two neighbouring probabilities, so that
 * rounding on another machine does not flip a row. A label that never occurs keeps 0.5.
 */
export function tuneThreshold(outcomes: Outcome[], label: number): number {
  const ranked = outcomes.toSorted((a, b) => b.probabilities[label] - a.probabilities[label]);
  const actual = sum(ranked.map(({ truth }) => truth[label]));
  let best = { f1: 0, threshold: 0.5 };
  let hits = 0;
  for (const [rank, { truth, probabilities }] of ranked.entries()) {
    hits += truth[label];
    const next = ranked[rank + 1]?.probabilities[label];
    const { f1 } = figuresOf({ hits, predicted: rank + 1, actual });
    if (next !== probabilities[label] && f1 > best.f1)
      best = { f1, threshold: (probabilities[label] + (next ?? 0)) / 2 };
  }
  return best.threshold;
}

export function scoreCategory(
  labels: string[],
  outcomes: Outcome[],
  thresholds: number[],
  averages: Recipe['averages'] = 'all',
): CategoryScore {
  const measureAt = (rows: Outcome[], at: number[]): ReturnType<typeof measure> => measure(rows, at, averages);
  const halves = labels.map(() => 0.5);
  const [tuned, plain] = [measureAt(outcomes, thresholds), measureAt(outcomes, halves)];
  const languages = [...new Set(outcomes.flatMap(({ lang }) => lang ?? []))].sort();
  const byLanguage = languages.map((language) => {
    const rows = outcomes.filter(({ lang }) => lang === language);
    return [
      language,
      { rows: rows.length, ...measureAt(rows, thresholds).averages, at_0_5: measureAt(rows, halves).averages },
    ];
  });
  return {
    rows: outcomes.length,
    ...tuned.averages,
    at_0_5: plain.averages,
    absent: averages === 'all' ? undefined : labels.filter((_, label) => tuned.labels[label].support === 0),
    labels: Object.fromEntries(
      labels.map((name, label) => [
        name,
        { ...tuned.labels[label], threshold: thresholds[label], at_0_5: plain.labels[label] },
      ]),
    ),
    by_lang: languages.length > 0 ? Object.fromEntries(byLanguage) : undefined,
  };
}

/** Scores by category. */
export type Scores = Record<string, CategoryScore>;

/** Over the categories that have a score. NaN if none has. */
export function meanMacroF1(scores: Scores): number {
  return mean(
    Object.values(scores)
      .map((score) => score.macro_f1)
      .filter(Number.isFinite),
  );
}
