import type { LabelledRow } from '../../data/labelled-text.ts';
import { commonestSpellings, labelKey } from '../../data/labels.ts';
import { UserError } from '../../errors.ts';

export interface Category {
  name: string;
  labels: string[];
  /** For each label, what it means, or nothing. */
  descriptions?: string[];
}

export const MAX_LABELS = 5000;

/** What a category is called in folder and parameter names. */
export function slugOf(category: string): string {
  return category.replace(/[^\p{L}\p{N}_-]/gu, '_');
}

/** What the encoder reads of each label. */
export function describeLabels({ labels, descriptions }: Category): string[] {
  return labels.map((label, index) => [label.replace(/_|->/g, ' '), descriptions?.[index]].filter(Boolean).join(': '));
}

export function checkCategoryNames(names: string[]): void {
  const seen = new Map<string, string>();
  for (const name of names) {
    const key = slugOf(name).toLowerCase();
    const earlier = seen.get(key);
    if (earlier !== undefined) {
      throw new UserError(`data.categories: "${earlier}" and "${name}" would share a folder. Remove or rename one.`);
    }
    seen.set(key, name);
  }
}

/** The labels of a column, each in its commonest spelling, in an order that does not depend on the rows'. */
export function labelsIn(rows: LabelledRow[], column: number): string[] {
  const byKey = commonestSpellings(rows.flatMap((row) => row.labels[column]));
  return [...byKey].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, label]) => label);
}

/** For each label of the category, 1 if it is among `given`. */
export function targetsOf({ labels }: Category, given: string[]): number[] {
  const keys = given.map(labelKey);
  return labels.map((label) => Number(keys.includes(labelKey(label))));
}

/** The labels of a column that the category does not have. */
export function unknownLabels(rows: LabelledRow[], column: number, { labels }: Category): string[] {
  const known = new Set(labels.map(labelKey));
  return labelsIn(rows, column).filter((label) => !known.has(labelKey(label)));
}
