import type { LabelledRow } from '../../data/labelled-text.ts';
import { labelKey } from '../../data/labels.ts';
import type { Watch } from '../encoder/batches.ts';
import { type Category, targetsOf } from './categories.ts';
import { type Outcome, type Scores, scoreCategory } from './metrics.ts';
import type { Example, Tagger, Tokens } from './tagger.ts';
import type { TextMaker } from './texts.ts';
import { expectedThresholds, pooledThresholds, separateThresholds } from './thresholds.ts';

/** Labelled rows, which are tokenised only when they are used. */
export class Split {
  readonly rows: LabelledRow[];
  /** The category of each of a row's lists of labels. */
  private readonly columns: string[];
  readonly texts: TextMaker;

  constructor(rows: LabelledRow[], columns: string[], texts: TextMaker) {
    this.rows = rows;
    this.columns = columns;
    this.texts = texts;
  }

  withRows(rows: LabelledRow[]): Split {
    return new Split(rows, this.columns, this.texts);
  }

  examples({ spec }: Tagger, rows: LabelledRow[] = this.rows): Example[] {
    return rows.map((row) => ({
      ...this.texts.opening(row.text),
      targets: spec.categories.map((category) => this.targets(row, category)),
    }));
  }

  targets({ labels }: LabelledRow, category: Category): number[] {
    return targetsOf(category, labels[this.columns.indexOf(category.name)]);
  }

  /** What is scored of each row. */
  passages({ recipe }: Tagger): Tokens[][] {
    return this.rows.map(({ text }) =>
      recipe.scoring === 'passages' ? this.texts.passages(text) : [this.texts.opening(text)],
    );
  }

  /** The share of rows that have each label, with half a row each way so that it is never 0 or 1. */
  shares({ name, labels }: Category): number[] {
    const column = this.columns.indexOf(name);
    const counts = new Map<string, number>();
    for (const row of this.rows) {
      for (const key of new Set(row.labels[column].map(labelKey))) counts.set(key, (counts.get(key) ?? 0) + 1);
    }
    return labels.map((label) => ((counts.get(labelKey(label)) ?? 0) + 0.5) / (this.rows.length + 1));
  }
}

/** Indexed by category and row. */
export async function outcomesOn(tagger: Tagger, split: Split, watch: Watch): Promise<Outcome[][]> {
  const probabilities = await tagger.highestProbabilities(split.passages(tagger), watch);
  return tagger.spec.categories.map((category, index) =>
    split.rows.map((row, at) => ({
      truth: split.targets(row, category),
      probabilities: probabilities[at][index],
      lang: row.lang,
    })),
  );
}

/** Thresholds are indexed by category and label. Only validation may ask for them to be tuned. */
export function score({ spec, recipe }: Tagger, outcomes: Outcome[][], thresholds: number[][] | 'tune'): Scores {
  const tune = { separate: separateThresholds, pooled: pooledThresholds, expected: expectedThresholds }[
    recipe.thresholds
  ];
  const used = thresholds === 'tune' ? tune(outcomes, spec.categories) : thresholds;
  const scores = spec.categories.map(({ name, labels }, category) => [
    name,
    scoreCategory(labels, outcomes[category], used[category], recipe.averages),
  ]);
  return Object.fromEntries(scores);
}

export function thresholdsIn(scores: Scores, { spec }: Tagger): number[][] {
  return spec.categories.map(({ name, labels }) => labels.map((label) => scores[name].labels[label].threshold));
}
