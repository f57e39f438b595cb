import type { HumsetConfig } from '../../config/humset.ts';
import { shown } from '../../data/json.ts';
import type { LabelledRow } from '../../data/labelled-text.ts';
import { labelKey, textKey } from '../../data/labels.ts';
import { counted } from '../../data/messages.ts';
import { UserError } from '../../errors.ts';
import { notice } from '../../progress.ts';
import { inSeededOrder, linkedGroups, NothingToScore, type Splits } from '../splitting.ts';

type Shares = HumsetConfig['data']['split'];
type Linkable = Pick<LabelledRow, 'text' | 'document'>;

export const FOLDS = 5;

/**
 * Rows with one document or one text stay on one side, which is training if any of them `wasTrained`.
 * Each part keeps the file's order.
 */
export function splitRows<Row extends Linkable>(
  path: string,
  rows: Row[],
  shares: Shares,
  wasTrained: (row: Row) => boolean = () => false,
): Splits<Row[]> {
  const linked = groupRows(rows, shares.seed, labelKey);
  const groups = linked.filter((group) => !group.some(wasTrained));
  if (groups.length === 0) {
    throw new NothingToScore(
      `${path}: the starting model has trained on every document or text, so none is left to score. ` +
        'Add new ones, or give data.validation.',
    );
  }
  // Where few rows are new, validation and test share them.
  const size = Math.min(rows.length, groups.flat().length / (shares.validation + shares.test));
  const validation = takeFrom(groups, shares.validation * size);
  // From the other end, so that neither part's size moves the other.
  const test = takeFrom(groups.filter(([row]) => !validation.has(row)).reverse(), shares.test * size);
  if (validation.size + test.size === rows.length) {
    throw new UserError(
      `${path} has ${linked.length} separate documents or texts, too few to split. Add more, or give data.validation.`,
    );
  }
  return {
    train: rows.filter((row) => !validation.has(row) && !test.has(row)),
    validation: rows.filter((row) => validation.has(row)),
    test: test.size > 0 ? rows.filter((row) => test.has(row)) : undefined,
  };
}

/** The rows to cross-validate. If one document has most of them, its fold would be scored by a fit to hardly any. */
export function releaseLargeDocument<Row extends Linkable>(rows: Row[]): Row[] {
  const [document, own] = [...Map.groupBy(rows, (row) => row.document)].find(
    ([name, { length }]) => name && length > rows.length / 2,
  ) ?? [undefined, []];
  if (!document) return rows;
  notice(
    `${own.length} of ${counted(rows.length, 'row')} are from the document ${shown(document)}, so they count as separate rows. ` +
      'The model may do worse on other documents than its scores say.',
  );
  return rows.map((row) => (row.document === document ? { ...row, document: undefined } : row));
}

/** Each row's fold for cross-validation. Rows with one document or one text, however it is punctuated, share a fold. */
export function assignFolds(rows: Linkable[], seed: number): number[] {
  const sizes: number[] = Array(FOLDS).fill(0);
  const folds = new Map<Linkable, number>();
  for (const group of groupRows(rows, seed, textKey).sort((a, b) => b.length - a.length)) {
    const smallest = sizes.indexOf(Math.min(...sizes));
    sizes[smallest] += group.length;
    for (const row of group) folds.set(row, smallest);
  }
  return rows.map((row) => folds.get(row) as number);
}

function groupRows<Row extends Linkable>(rows: Row[], seed: number, toKey: (text: string) => string): Row[][] {
  const linked = linkedGroups(rows, ({ text, document }) => [
    ...(document ? [`document ${document}`] : []),
    ...(text.trim() || !document ? [`text ${toKey(text)}`] : []),
  ]);
  return inSeededOrder([...linked], ([key]) => key, seed).map(([, group]) => group);
}

/** The first groups that hold `target` rows. One far larger than that is passed over, unless all are. */
function takeFrom<Row>(groups: Row[][], target: number): Set<Row> {
  const smallest = groups.reduce((least, { length }) => Math.min(least, length), Infinity);
  const taken = new Set<Row>();
  for (const group of groups.filter(({ length }) => length <= Math.max(smallest, 2 * target))) {
    if (taken.size >= target) break;
    for (const row of group) taken.add(row);
  }
  return taken;
}
