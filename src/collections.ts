export function range(length: number): number[] {
  // Array.from is several times slower, and sampling episodes calls this a great deal.
  const numbers: number[] = [];
  for (let index = 0; index < length; index++) numbers.push(index);
  return numbers;
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function mean(values: readonly number[]): number {
  return sum(values) / values.length;
}

/** The square of the mean's standard error. */
export function varianceOfMean(values: readonly number[]): number {
  const centre = mean(values);
  return sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1) / values.length;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The position of the first largest value. */
export function argMax(values: ArrayLike<number>): number {
  return range(values.length).reduce((best, index) => (values[index] > values[best] ? index : best));
}

/** Cuts a row-major matrix into views of its rows. */
export function rowsOf(values: Float32Array, rowCount: number): Float32Array[] {
  const width = values.length / rowCount;
  return range(rowCount).map((row) => values.subarray(row * width, (row + 1) * width));
}

/** Consecutive groups whose sizes add up to at most `budget`. An item above the budget gets a group to itself. */
export function groupsWithin<Item>(items: readonly Item[], budget: number, sizeOf: (item: Item) => number): Item[][] {
  const groups: Item[][] = [];
  let used = Infinity;
  for (const item of items) {
    const size = sizeOf(item);
    if (used + size > budget) {
      groups.push([]);
      used = 0;
    }
    groups[groups.length - 1].push(item);
    used += size;
  }
  return groups;
}

/** As `groupsWithin`, for items that arrive over time. A group ends with the item that fills it. */
export async function* groupsOfStream<Item>(
  items: AsyncIterable<Item>,
  budget: number,
  sizeOf: (item: Item) => number,
): AsyncGenerator<Item[]> {
  let [group, used]: [Item[], number] = [[], 0];
  for await (const item of items) {
    group.push(item);
    used += sizeOf(item);
    if (used < budget) continue;
    yield group;
    [group, used] = [[], 0];
  }
  if (group.length > 0) yield group;
}

/** Maps a stream, one item at a time. Meanwhile the next item is read, and the caller uses the last result. */
export async function* mapAhead<Item, Result>(
  items: AsyncIterable<Item>,
  map: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const begun: Promise<Result>[] = [];
  const failure: unknown[] = [];
  async function* untilFailure(): AsyncGenerator<Item> {
    try {
      yield* items;
    } catch (error) {
      failure.push(error);
    }
  }
  // Waiting for each result marks its failure as handled, and lets no work outlive the caller.
  let settled: Promise<unknown> = Promise.resolve();
  try {
    for await (const item of untilFailure()) {
      begun.push(settled.then(() => map(item)));
      settled = Promise.allSettled(begun);
      if (begun.length > 1) yield begun.shift() as Promise<Result>;
    }
    yield* begun;
  } finally {
    await settled;
  }
  if (failure.length > 0) throw failure[0];
}

export function roundUp(value: number, step: number): number {
  return Math.ceil(value / step) * step;
}

export function countElements(shape: readonly number[]): number {
  return shape.reduce((count, length) => count * length, 1);
}
