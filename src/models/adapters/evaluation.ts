import type { LabelledRow } from '../../data/labelled-text.ts';
import { labelKey } from '../../data/labels.ts';
import type { Watch } from '../encoder/inference.ts';
import { type Category, targetsOf } from './categories.ts';
import { type Outcome, type Scores, scoreCategory } from './metrics.ts';
import type { Example, Tagger } from './tagger.ts';
import type { TextMaker } from './texts.ts';
import { pooledThresholds, separateThresholds } from './thresholds.ts';

/** Labelled rows, which are tokenised only when they are used. */
export class Split {
  constructor(
    readonly rows: LabelledRow[],
    /** The category of each of a row's lists of labels. */
    private readonly columns: string[],
    private readonly texts: TextMaker,
  ) {}

  examples({ spec }: Tagger, rows: LabelledRow[] = this.rows): Example[] {
    return rows.map(({ text, labels }) => ({
      ...this.texts.opening(text),
      targets: spec.categories.map((category) => targetsOf(category, labels[this.columns.indexOf(category.name)])),
    }));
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
  const examples = split.examples(tagger);
  const probabilities = await tagger.probabilities(examples, watch);
  return tagger.spec.categories.map((_, category) =>
    examples.map(({ targets }, row) => ({
      truth: targets[category],
      probabilities: probabilities[row][category],
      lang: split.rows[row].lang,
    })),
  );
}

/** Thresholds are indexed by category and label. Only validation may ask for them to be tuned. */
export function score({ spec }: Tagger, outcomes: Outcome[][], thresholds: number[][] | 'tune'): Scores {
  const tune = spec.label_attention ? pooledThresholds : separateThresholds;
  const used = thresholds === 'tune' ? tune(outcomes) : thresholds;
  const scores = spec.categories.map(({ name, labels }, category) => [
    name,
    scoreCategory(labels, outcomes[category], used[category]),
  ]);
  return Object.fromEntries(scores);
}

export function thresholdsIn(scores: Scores, { spec }: Tagger): number[][] {
  return spec.categories.map(({ name, labels }) => labels.map((label) => scores[name].labels[label].threshold));
}
