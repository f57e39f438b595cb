import { counted } from '../data/messages.ts';
import { Random } from '../engine/random.ts';
import { UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { fingerprint } from './trained-rows.ts';

export interface Splits<Part> {
  train: Part;
  validation: Part;
  test?: Part;
}

export function namedSplits<Part>({ train, validation, test }: Splits<Part>): [string, Part][] {
  return Object.entries({ train, validation, ...(test && { test }) });
}

export function describeSplits<Part>(title: string, splits: Splits<Part>, countRows: (part: Part) => number): string {
  const counts = namedSplits(splits).map(([name, part]) => `${countRows(part).toLocaleString('en')} ${name}`);
  return `${title}: ${counts.join(', ')}.`;
}

/** Part of a run's identity, since what a run is scored on depends on its starting model as well as on its files. */
export function digestScored<Part>({ validation, test }: Splits<Part>, listKeys: (part: Part) => string[]): string {
  return fingerprint(JSON.stringify([validation, test].map((part) => part && listKeys(part).sort())));
}

/** The model has trained on every row that could be scored. */
export class NothingToScore extends UserError {}

/** Waits for the splits of a run from version 0.1.0. Its files cannot be changed, so the usual remedies do not apply. */
export async function resumeEarlierRun<Rows>(folder: string, splitting: Promise<Rows>): Promise<Rows> {
  try {
    return await splitting;
  } catch (error) {
    if (!(error instanceof NothingToScore)) throw error;
    throw new UserError(
      `${folder} cannot be trained further: version 0.1.0 began it, and may have trained on every row that would now be ` +
        'scored. Its saved models still predict. Train afresh with another --out, and with no data.validation or ' +
        'data.test that repeats data.train.',
    );
  }
}

/** The rows that may be scored. `name` is that of their file or split. */
export function leaveOutTrained<Row>(
  name: string,
  rows: Row[],
  wasTrained: (row: Row) => boolean,
  remedy = 'Give other rows.',
): Row[] {
  const kept = rows.filter((row) => !wasTrained(row));
  if (kept.length === 0)
    throw new NothingToScore(`${name}: the model has trained on every row, so none can be scored. ${remedy}`);
  if (kept.length < rows.length) {
    notice(`${name}: not scored, because the model has trained on them: ${counted(rows.length - kept.length, 'row')}.`);
  }
  return kept;
}

/** The rows that may be trained on. The scored rows stay whole, so that scores on a given file can be compared. */
export function leaveOutScored<Row>(name: string, rows: Row[], isScored: (row: Row) => boolean): Row[] {
  const kept = rows.filter((row) => !isScored(row));
  if (kept.length === 0) {
    throw new UserError(
      `${name}: every row is also in validation or test, and a model is never scored on rows that it trains on. ` +
        'Leave data.validation and data.test out to have the file split.',
    );
  }
  if (kept.length < rows.length) {
    notice(
      `${name}: not trained on, because validation or test has them: ${counted(rows.length - kept.length, 'row')}.`,
    );
  }
  return kept;
}

/** Sorts by a seeded hash of each item's own key, so that an item keeps its place when a file grows or is reordered. */
export function inSeededOrder<Item>(items: Item[], keyOf: (item: Item) => string, seed: number): Item[] {
  return items
    .map((item) => ({ item, rank: new Random(seed, 'split', keyOf(item)).uniform() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);
}

/** Groups items that share a key, directly or through other items. Each group goes by its least key. */
export function linkedGroups<Item>(items: Item[], keysOf: (item: Item) => string[]): Map<string, Item[]> {
  const parents = new Map<string, string>();
  function findRoot(key: string): string {
    const path: string[] = [];
    let root = key;
    for (; parents.has(root); root = parents.get(root) as string) path.push(root);
    for (const step of path) parents.set(step, root);
    return root;
  }
  const keys = new Map(items.map((item) => [item, keysOf(item)]));
  for (const own of keys.values()) {
    const [least, ...others] = [...new Set(own.map(findRoot))].sort();
    for (const root of others) parents.set(root, least);
  }
  return Map.groupBy(items, (item) => findRoot((keys.get(item) as string[])[0]));
}
