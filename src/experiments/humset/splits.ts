import type { HumsetConfig } from '../../config/humset.ts';
import type { LabelledRow } from '../../data/labelled-text.ts';
import { labelKey } from '../../data/labels.ts';
import { UserError } from '../../errors.ts';
import { inSeededOrder, linkedGroups, type Splits } from '../splitting.ts';

type Shares = HumsetConfig['data']['split'];

/** Rows with one document or one text stay on one side. Each part keeps the file's order. */
export function splitRows(path: string, rows: LabelledRow[], shares: Shares): Splits<LabelledRow[]> {
  const linked = linkedGroups(rows, ({ text, document }) => [
    ...(document ? [`document ${document}`] : []),
    ...(text.trim() || !document ? [`text ${labelKey(text)}`] : []),
  ]);
  const groups = inSeededOrder([...linked], ([key]) => key, shares.seed).map(([, group]) => group);
  const validation = takeFrom(groups, shares.validation * rows.length);
  // From the other end, so that neither part's size moves the other.
  const test = takeFrom(groups.filter(([row]) => !validation.has(row)).reverse(), shares.test * rows.length);
  if (validation.size + test.size === rows.length) {
    throw new UserError(
      `${path} has ${linked.size} separate documents or texts, too few to split. Add more, or give data.validation.`,
    );
  }
  return {
    train: rows.filter((row) => !validation.has(row) && !test.has(row)),
    validation: rows.filter((row) => validation.has(row)),
    test: test.size > 0 ? rows.filter((row) => test.has(row)) : undefined,
  };
}

/** The first groups that hold `target` rows. One far larger than that is passed over, unless all are. */
function takeFrom(groups: LabelledRow[][], target: number): Set<LabelledRow> {
  const smallest = groups.reduce((least, { length }) => Math.min(least, length), Infinity);
  const taken = new Set<LabelledRow>();
  for (const group of groups.filter(({ length }) => length <= Math.max(smallest, 2 * target))) {
    if (taken.size >= target) break;
    for (const row of group) taken.add(row);
  }
  return taken;
}
