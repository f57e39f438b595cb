import type { LabelledRow } from '../../data/labelled-text.ts';
import { labelKey } from '../../data/labels.ts';
import { UserError } from '../../errors.ts';
import { notice } from '../../progress.ts';

export interface Category {
  name: string;
  labels: string[];
}

/** What a category is called in folder and parameter names. */
export function slugOf(category: string): string {
  return category.replace(/[^\p{L}\p{N}_-]/gu, '_');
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
  const counts = new Map<string, number>();
  for (const row of rows) for (const label of row.labels[column]) counts.set(label, (counts.get(label) ?? 0) + 1);
  const rarestFirst = [...counts].sort(([a, countA], [b, countB]) => countA - countB || (a < b ? 1 : -1));
  const byKey = new Map(rarestFirst.map(([label]) => [labelKey(label), label]));
  return [...byKey].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, label]) => label);
}

/** For each label of the category, 1 if it is among `given`. */
export function targetsOf({ labels }: Category, given: string[]): number[] {
  const keys = given.map(labelKey);
  return labels.map((label) => Number(keys.includes(labelKey(label))));
}

export function reportUnknownLabels(path: string, rows: LabelledRow[], categories: Category[]): void {
  for (const [column, { name, labels }] of categories.entries()) {
    const known = new Set(labels.map(labelKey));
    const unknown = labelsIn(rows, column).filter((label) => !known.has(labelKey(label)));
    if (unknown.length === 0) continue;
    const examples = unknown
      .slice(0, 5)
      .map((label) => JSON.stringify(label))
      .join(', ');
    notice(`${path}: "${name}" has ${unknown.length} labels that the model does not, which are left out: ${examples}.`);
  }
}
