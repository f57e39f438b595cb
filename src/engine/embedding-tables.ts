// Tables too large to handle whole. XLM-R's vocabulary is 768 MB, and a batch reads a few hundred rows of it.
import { range } from '../collections.ts';
import type { RowRange } from '../formats/tensor-file.ts';
import { concat, gatherRows } from './ops.ts';
import { type Tensor, tensorOf } from './tensors.ts';

/** Looks rows of a matrix up. */
export type Table = (rows: number[]) => Tensor;

export type RowReader = (rows: RowRange) => Float32Array;

/** Cuts a run of rows into runs of at most `limit`. */
export function runsOf({ start, count }: RowRange, limit: number): RowRange[] {
  return range(Math.ceil(count / limit)).map((run) => ({
    start: start + run * limit,
    count: Math.min(limit, count - run * limit),
  }));
}

/** For a frozen table. */
export function tableOnDisk(reader: RowReader, width: number): Table {
  return (rows) => {
    const distinct = new Map([...new Set(rows)].map((start) => [start, reader({ start, count: 1 })]));
    const values = new Float32Array(rows.length * width);
    for (const [index, row] of rows.entries()) values.set(distinct.get(row) as Float32Array, index * width);
    return tensorOf(values, [rows.length, width]);
  };
}

/** For a table that trains: one shard is updated at a time, which bounds the memory that its gradient takes. */
export function tableInShards(shards: { rows: RowRange; value: Tensor }[]): Table {
  return (rows) => {
    const held = shards.map(({ rows: { start, count } }) => rows.filter((row) => row >= start && row < start + count));
    const found = shards.flatMap(({ rows: { start }, value }, shard) => {
      const local = held[shard].map((row) => row - start);
      return local.length > 0 ? [gatherRows(value, local)] : [];
    });
    const places = new Map(held.flat().map((row, place) => [row, place]));
    const order = rows.map((row) => places.get(row) as number);
    return gatherRows(concat(found, 0), order);
  };
}
