import { countElements } from '../collections.ts';
import { UserError } from '../errors.ts';
import { writeSafetensors } from '../formats/safetensors.ts';
import type { RowRange, TensorFile } from '../formats/tensor-file.ts';
import { backend, type Slot } from './backend.ts';
import { Derived } from './derived.ts';
import { cutRows, type RowReader, type Table, tableInShards, tableOnDisk, wholeTable } from './embedding-tables.ts';
import { Random } from './random.ts';
import * as raw from './raw.ts';
import { floats, type HostArray, scope, type Tensor } from './tensor.ts';

/** Where a parameter is in a checkpoint. */
export interface Place {
  /** Its keys in a checkpoint. With several, the value is those tensors stacked along the first axis. */
  readonly names: string[];
  /** The shape under each name. */
  readonly shape: number[];
  /** The rows that it holds under each name: all, unless it is a shard of a large table. */
  readonly rows: RowRange;
  /** Rows of zeros that follow on the device, so that models of different sizes can share a compiled program. */
  readonly spareRows?: number;
}

/** Its value is replaced at every update, so read it when it is used. */
export interface Parameter extends Place, Slot {
  readonly trainable: boolean;
  readonly decays: boolean;
}

export interface ParameterOptions {
  spareRows?: number;
  /** Whether weight decay applies. It does, except to biases and the gains of norms. */
  decays?: boolean;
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
  openRows?(name: string, shape: number[]): RowReader;
}

/** A tensor with more values is never whole in JavaScript's memory, which only the garbage collector frees. */
export const LARGE_TENSOR: number = 2 ** 25;
const ROWS_PER_UPLOAD = 4096;

export function fromSeed(seed: number): WeightSource {
  return (name, shape, initialiser) => {
    const random = new Random(seed, 'weights', name);
    return new Float32Array(countElements(shape)).map((_, index) => initialiser(random, index));
  };
}

/** A missing or misshapen tensor is an error, never a random start. */
export function fromFile(file: TensorFile): WeightSource {
  function check(name: string, shape: number[]): void {
    const found = file.shapes.get(name);
    const remedy = 'Check that these weights belong to this model.';
    if (!found) throw new UserError(`${file.path}: the tensor ${name} is missing. ${remedy}`);
    if (!raw.sameShape(found, shape)) {
      throw new UserError(`${file.path}: ${name} has shape [${found}] where [${shape}] is needed. ${remedy}`);
    }
  }
  const source: WeightSource = (name, shape) => {
    check(name, shape);
    return file.read(name).data;
  };
  source.openRows = (name, shape) => {
    check(name, shape);
    return (rows) => file.read(name, rows).data;
  };
  return source;
}

/** A large table is kept on disk or in shards, unless it must be `whole`, as for an export. */
export type Tables = 'lean' | 'whole';

export function withTables(tables: Tables, source: WeightSource): WeightSource {
  return tables === 'whole' ? (...wanted) => source(...wanted) : source;
}

/** How a model asks for a parameter, without knowing where it comes from or whether it trains. */
export interface Declare {
  (names: string | string[], shape: number[], initialiser: Initialiser, options?: ParameterOptions): Parameter;
  /** The parameters that it has declared so far. */
  declared: Parameter[];
  table(name: string, shape: number[], initialiser: Initialiser): Table;
  /** `sources` must name every parameter that `compute` reads. */
  derived<Name extends string>(sources: Parameter[], compute: () => Record<Name, Tensor>): Derived<Name>;
  /** A fixed array, which is uploaded once. */
  constant(array: HostArray): () => Tensor;
}

/** Owns the parameters of a model. */
export class ParameterSet implements Disposable {
  readonly all: Parameter[] = [];
  private readonly derived: Disposable[] = [];

  get trainable(): Parameter[] {
    return this.all.filter((parameter) => parameter.trainable);
  }

  from(source: WeightSource, use: 'trainable' | 'frozen'): Declare {
    const add = (place: Place, initialiser: Initialiser, decays = true): Parameter => {
      const value = loadTensor(place, source, initialiser);
      const parameter = { ...place, trainable: use === 'trainable', decays, value };
      this.all.push(parameter);
      declare.declared.push(parameter);
      return parameter;
    };
    const declare: Declare = (names, shape, initialiser, { spareRows, decays } = {}) =>
      add({ names: [names].flat(), shape, rows: { start: 0, count: shape[0] }, spareRows }, initialiser, decays);
    declare.declared = [];
    declare.table = (name, shape, initialiser) => {
      const reader = openLarge(source, name, shape);
      if (!reader) return wholeTable(declare(name, shape, initialiser));
      if (use === 'frozen') return tableOnDisk(reader, shape[1]);
      const runs = cutRows({ start: 0, count: shape[0] }, Math.floor(LARGE_TENSOR / shape[1]));
      return tableInShards(runs.map((rows) => add({ names: [name], shape, rows }, initialiser)));
    };
    declare.derived = (sources, compute) => {
      const derived = new Derived(sources, compute);
      this.derived.push(derived);
      return derived;
    };
    declare.constant = (array) => {
      const uploaded = declare.derived([], () => ({ value: backend.upload(array) }));
      return () => uploaded.get().value;
    };
    return declare;
  }

  /** Replaces the values of parameters. No optimiser may be holding them. */
  restore(source: WeightSource, parameters: Parameter[] = this.trainable): void {
    for (const parameter of parameters) {
      parameter.value.dispose();
      parameter.value = loadTensor(parameter, source);
    }
  }

  [Symbol.dispose](): void {
    for (const parameter of this.all) parameter.value.dispose();
    for (const derived of this.derived) derived[Symbol.dispose]();
  }
}

export function loadTensor(place: Place, source: WeightSource, initialiser = zeros): Tensor {
  const { names, shape, rows, spareRows = 0 } = place;
  const upload = (values: Float32Array, rowCount: number): Tensor =>
    backend.upload(floats(values, shape.with(0, rowCount)));
  const reader = names.length === 1 && openLarge(source, names[0], shape);
  if (reader)
    return scope(() => raw.concat(cutRows(rows, ROWS_PER_UPLOAD).map((run) => upload(reader(run), run.count))));

  const rowCount = names.length * shape[0] + spareRows;
  if (rowCount === shape[0]) return upload(source(names[0], shape, initialiser), rowCount);
  const stacked = new Float32Array(countElements(shape.with(0, rowCount)));
  for (const [index, name] of names.entries())
    stacked.set(source(name, shape, initialiser), index * countElements(shape));
  return upload(stacked, rowCount);
}

/** Only the computer's own memory is spared in this way. A GPU takes every tensor whole, and keeps it. */
function openLarge(source: WeightSource, name: string, shape: number[]): RowReader | undefined {
  return backend.runsOnHost && countElements(shape) > LARGE_TENSOR ? source.openRows?.(name, shape) : undefined;
}

/** The values under one of a parameter's names. */
export async function readParameter({ value, shape, rows }: Parameter, nameIndex = 0): Promise<Float32Array> {
  const size = countElements(shape.with(0, rows.count));
  return (await backend.read(value)).subarray(nameIndex * size, (nameIndex + 1) * size);
}

/** Writes safetensors, with stacked parameters taken apart and shards joined. */
export async function saveParameters(path: string, parameters: Parameter[]): Promise<void> {
  const pieces = parameters.flatMap((parameter) => parameter.names.map((name, index) => ({ name, parameter, index })));
  const byName = Map.groupBy(pieces, ({ name }) => name);
  const shapes = new Map(pieces.map(({ name, parameter }) => [name, parameter.shape]));
  await writeSafetensors(path, shapes, async function* (name) {
    for (const { parameter, index } of byName.get(name) ?? []) yield readParameter(parameter, index);
  });
}
