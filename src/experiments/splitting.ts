import { groupedBy } from '../collections.ts';
import { Random } from '../engine/random.ts';

export interface Splits<Part> {
  train: Part;
  validation: Part;
  test?: Part;
}

export function namedSplits<Part>({ train, validation, test }: Splits<Part>): [string, Part][] {
  return Object.entries({ train, validation, ...(test && { test }) });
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
  function rootOf(key: string): string {
    const path: string[] = [];
    let root = key;
    for (; parents.has(root); root = parents.get(root) as string) path.push(root);
    for (const step of path) parents.set(step, root);
    return root;
  }
  const keys = new Map(items.map((item) => [item, keysOf(item)]));
  for (const own of keys.values()) {
    const [least, ...others] = [...new Set(own.map(rootOf))].sort();
    for (const root of others) parents.set(root, least);
  }
  return groupedBy(items, (item) => rootOf((keys.get(item) as string[])[0]));
}
