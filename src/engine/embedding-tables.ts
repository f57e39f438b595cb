// Ways to look up embeddings. XLM-R's vocabulary is 768 MB, and a batch reads only a few hundred rows of it.
import { range } from '../collections.ts';
import type { RowRange } from '../formats/tensor-file.ts';
import type { Slot } from './backend.ts';
import { concat, gatherRows } from './ops.ts';
import { floats, type HostArray, integers, type Tensor } from './tensor.ts';

/** `collate` runs on the host, and `lookUp` takes its arrays once they are on the device. */
export interface Table {
  collate(ids: Int32Array): HostArray[];
  lookUp(arrays: Tensor[]): Tensor;
}

export type RowReader = (rows: RowRange) => Float32Array;

/** Most tokens of any text are among a few thousand, which need be read only once. */
const MOST_ROWS_KEPT = 16_384;

/** Cuts a run of rows into runs of at most `limit`. */
export function cutRows({ start, count }: RowRange, limit: number): RowRange[] {
  return range(Math.ceil(count / limit)).map((run) => ({
    start: start + run * limit,
    count: Math.min(limit, count - run * limit),
  }));
}

export function wholeTable(table: Slot): Table {
  return { collate: (ids) => [integers(ids)], lookUp: ([ids]) => gatherRows(table.value, ids) };
}

/** For a large frozen table, whose rows are read as part of each batch. */
export function tableOnDisk(reader: RowReader, width: number): Table {
  const kept = new Map<number, Float32Array>();
  const readRow = (start: number): Float32Array => reader({ start, count: 1 });
  return {
    collate(ids) {
      if (kept.size > MOST_ROWS_KEPT) kept.clear();
      const values = new Float32Array(ids.length * width);
      for (const [index, id] of ids.entries()) values.set(kept.getOrInsertComputed(id, readRow), index * width);
      return [floats(values, [ids.length, width])];
    },
    lookUp: ([rows]) => rows,
  };
}

/** For a large table that trains: one shard is updated at a time, which bounds the memory that its gradient takes. */
export function tableInShards(shards: (Slot & { rows: RowRange })[]): Table {
  return {
    collate(ids) {
      // Each shard also gives its first row, so that no lookup is empty.
      const held = shards.map(({ rows: { start, count } }) => [
        start,
        ...ids.filter((id) => id >= start && id < start + count),
      ]);
      const places = new Map(held.flat().map((id, place) => [id, place]));
      const order = integers(ids.map((id) => places.get(id) as number));
      return [order, ...held.map((own) => integers(own.map((id) => id - own[0])))];
    },
    lookUp([order, ...local]) {
      const found = shards.map(({ value }, shard) => gatherRows(value, local[shard]));
      return gatherRows(concat(found, 0), order);
    },
  };
}
