import { groupedBy } from '../collections.ts';
import { UserError } from '../errors.ts';
import { writeSafetensors } from '../formats/safetensors.ts';
import type { RowRange, TensorFile } from '../formats/tensor-file.ts';
import { kernels, type Tensor, tf } from './backend.ts';
import { Derived } from './derived.ts';
import { type RowReader, runsOf, type Table, tableInShards, tableOnDisk } from './embedding-tables.ts';
import { gatherRows } from './ops.ts';
import { Random } from './random.ts';
import { read } from './tensors.ts';

/** Where a parameter is in a checkpoint. */
export interface Place {
  /** Its keys in a checkpoint. With several, the value is those tensors stacked along the first axis. */
  readonly names: string[];
  /** The shape under each name. */
  readonly shape: number[];
  /** The rows that it holds under each name: all, unless it is a shard of a large table. */
  readonly rows: RowRange;
}

export interface Parameter extends Place {
  readonly trainable: boolean;
  /** Replaced at every update, so read it when it is used. */
  value: Tensor;
}

/** The starting value of entry `index` of a tensor. */
export type Initialiser = (random: Random, index: number) => number;

export const zeros: Initialiser = () => 0;
export const ones: Initialiser = () => 1;

export function normal(deviation: number): Initialiser {
  return (random) => deviation * random.normal();
}

/** For a square matrix of the given width. */
export function diagonal(width: number, onDiagonal: number, elsewhere = 0): Initialiser {
  return (_, index) => (index % (width + 1) === 0 ? onDiagonal : elsewhere);
}

/** Where the values of parameters come from. */
export interface WeightSource {
  (name: string, shape: number[], initialiser: Initialiser): Float32Array;
  /** Offered by sources that can give part of a tensor without holding all of it. */
  rowsOf?(name: string, shape: number[]): RowReader;
}

/** A tensor with more values is never whole in JavaScript's memory, which is freed only when the collector likes. */
export const LARGE_TENSOR: number = 2 ** 25;
const ROWS_PER_UPLOAD = 4096;

export function fromSeed(seed: number): WeightSource {
  return (name, shape, initialiser) => {
    const random = new Random(seed, 'weights', name);
    return new Float32Array(tf.util.sizeFromShape(shape)).map((_, index) => initialiser(random, index));
  };
}

/** A missing or misshapen tensor is an error, never a random start. */
export function fromFile(file: TensorFile): WeightSource {
  function check(name: string, shape: number[]): void {
    const found = file.shapes.get(name);
    const remedy = 'Check that these weights belong to this model.';
    if (!found) throw new UserError(`${file.path}: the tensor ${name} is missing. ${remedy}`);
    if (!tf.util.arraysEqual(found, shape)) {
      throw new UserError(`${file.path}: ${name} has shape [${found}] where [${shape}] is needed. ${remedy}`);
    }
  }
  const source: WeightSource = (name, shape) => {
    check(name, shape);
    return file.read(name).data;
  };
  source.rowsOf = (name, shape) => {
    check(name, shape);
    return (rows) => file.read(name, rows).data;
  };
  return source;
}

/** How a model asks for a parameter, without knowing where it comes from or whether it trains. */
export interface Declare {
  (names: string | string[], shape: number[], initialiser: Initialiser): Parameter;
  table(name: string, shape: number[], initialiser: Initialiser): Table;
  /** `sources` must name every parameter that `compute` reads. */
  derived<Name extends string>(sources: Parameter[], compute: () => Record<Name, Tensor>): Derived<Name>;
}

/** Owns the parameters of a model. */
export class ParameterSet implements Disposable {
  readonly all: Parameter[] = [];
  private readonly derived: Disposable[] = [];

  get trainable(): Parameter[] {
    return this.all.filter((parameter) => parameter.trainable);
  }

  from(source: WeightSource, use: 'trainable' | 'frozen'): Declare {
    const add = (place: Place, initialiser: Initialiser): Parameter => {
      const parameter = { ...place, trainable: use === 'trainable', value: tensorAt(place, source, initialiser) };
      this.all.push(parameter);
      return parameter;
    };
    const declare: Declare = (names, shape, initialiser) =>
      add({ names: [names].flat(), shape, rows: { start: 0, count: shape[0] } }, initialiser);
    declare.table = (name, shape, initialiser) => {
      const reader = readerOfLarge(source, name, shape);
      if (!reader) {
        const parameter = declare(name, shape, initialiser);
        return (rows) => gatherRows(parameter.value, rows);
      }
      if (use === 'frozen') return tableOnDisk(reader, shape[1]);
      const runs = runsOf({ start: 0, count: shape[0] }, Math.floor(LARGE_TENSOR / shape[1]));
      return tableInShards(runs.map((rows) => add({ names: [name], shape, rows }, initialiser)));
    };
    declare.derived = (sources, compute) => {
      const derived = new Derived(sources, compute);
      this.derived.push(derived);
      return derived;
    };
    return declare;
  }

  /** Replaces the values of parameters. No optimiser may be holding them. */
  restore(source: WeightSource, parameters: Parameter[] = this.trainable): void {
    for (const parameter of parameters) {
      parameter.value.dispose();
      parameter.value = tensorAt(parameter, source);
    }
  }

  [Symbol.dispose](): void {
    for (const parameter of this.all) parameter.value.dispose();
    for (const derived of this.derived) derived[Symbol.dispose]();
  }
}

export function tensorAt({ names, shape, rows }: Place, source: WeightSource, initialiser = zeros): Tensor {
  // Reshaping uploads at once. Otherwise the host would hold its copy of every tensor until the first step.
  const upload = (values: Float32Array): Tensor => tf.reshape(tf.tensor1d(values), shape.with(0, -1));
  const partsOf = (name: string): Tensor[] => {
    const reader = readerOfLarge(source, name, shape);
    if (!reader) return [upload(source(name, shape, initialiser))];
    return runsOf(rows, ROWS_PER_UPLOAD).map((run) => upload(reader(run)));
  };
  return tf.tidy(() => tf.concat(names.flatMap(partsOf)));
}

/** A GPU takes every tensor whole, and keeps it. */
function readerOfLarge(source: WeightSource, name: string, shape: number[]): RowReader | undefined {
  return kernels.runsOnHost() && tf.util.sizeFromShape(shape) > LARGE_TENSOR ? source.rowsOf?.(name, shape) : undefined;
}

/** Writes safetensors, with stacked parameters taken apart and shards joined. */
export async function saveParameters(path: string, parameters: Parameter[]): Promise<void> {
  const pieces = parameters.flatMap(({ names, shape, rows, value }) =>
    names.map((name, index) => ({
      name,
      shape,
      read: () => read(() => tf.slice(value, index * rows.count, rows.count)),
    })),
  );
  const byName = groupedBy(pieces, ({ name }) => name);
  const shapes = new Map(pieces.map(({ name, shape }) => [name, shape]));
  await writeSafetensors(path, shapes, async function* (name) {
    for (const piece of byName.get(name) ?? []) yield piece.read();
  });
}
