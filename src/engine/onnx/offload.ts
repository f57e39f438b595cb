// Runs inference programs in ONNX Runtime, whose fused kernels beat TensorFlow's single operations on a CPU.
// Each batch is traced anew, which takes moments. Every size is an input, so all batches give the same graph.
import { hash } from 'node:crypto';
import { sum } from '../../collections.ts';
import { ExplainedError } from '../../errors.ts';
import { notice } from '../../progress.ts';
import { backend, type Offload, type Program, withBackend } from '../backend.ts';
import { mapLeaves } from '../program.ts';
import { HostArray, scope, type Tensor } from '../tensor.ts';
import { embedWeight } from './embedded-weights.ts';
import { installOnnxRuntime } from './install.ts';
import { encodeModel } from './protobuf.ts';
import { CORES, type Feed, SessionPool, WORKERS } from './session-pool.ts';
import { GraphWriter } from './writer.ts';

/** A model with fewer weights is done before ONNX Runtime has started. */
const LEAST_WEIGHTS = 1_000_000;
/** A model's bytes must stay within the 2 GiB that protobuf allows. */
const MOST_WEIGHTS = 500_000_000;
/** The rows of a larger table are looked up here, so that the sessions need no copy of a vocabulary. */
const LARGE_TABLE = 2 ** 22;
/** Few enough that a layer's activations stay in cache. */
const TOKENS_PER_THREAD = 512;
/** Sessions hold copies of the weights, so they end when they have had no work for this long. */
const IDLE_MILLISECONDS = 5000;

/** An input that is rows of a large table. */
interface Lookup {
  name: string;
  table: Tensor;
  ids: HostArray;
}

interface Started {
  pool: SessionPool;
  /** The values of each lookup's table. */
  tables: Float32Array[];
}

class BatchWriter extends GraphWriter {
  readonly feeds: Record<string, Feed> = {};
  readonly lookups: Lookup[] = [];
  private readonly arrays = new Map<unknown, HostArray>();
  private readonly tables: Set<Tensor>;

  constructor({ slots, compute }: Program, input: unknown) {
    super(slots);
    this.tables = new Set(slots.map(({ value }) => value).filter(({ size }) => size > LARGE_TABLE));
    scope(() => {
      const given = mapLeaves(input, (leaf) => (leaf instanceof HostArray ? this.feedArray(leaf) : leaf));
      for (const [index, result] of withBackend(this, () => compute(given)).entries()) {
        this.addOutput(`output${index}`, result);
      }
    });
  }

  override gatherRows(table: Tensor, indices: Tensor): Tensor {
    const ids = this.arrays.get(indices.handle);
    if (!ids || !this.tables.has(table)) return super.gatherRows(table, indices);
    const name = this.nameInput();
    this.lookups.push({ name, table, ids });
    return this.addInput({ name, type: 'float32' }, [...ids.shape, table.shape[1]]);
  }

  protected writeSizes(sizes: number[]): string {
    const name = this.nameInput();
    this.graph.inputs.push({ name, type: 'int64', shape: [sizes.length] });
    this.feeds[name] = { data: BigInt64Array.from(sizes, BigInt), shape: [sizes.length] };
    return name;
  }

  private feedArray(array: HostArray): Tensor {
    const { values: data, shape } = array;
    const name = this.nameInput();
    const tensor = this.addInput({ name, type: data instanceof Int32Array ? 'int32' : 'float32' }, shape);
    this.feeds[name] = { data, shape };
    this.arrays.set(tensor.handle, array);
    return tensor;
  }

  private nameInput(): string {
    return `input${this.graph.inputs.length}`;
  }
}

export class OnnxOffload implements Offload {
  readonly batchTokens = TOKENS_PER_THREAD * Math.min(4, Math.floor(CORES / WORKERS));
  readonly batchesAtOnce = 3 * WORKERS;
  private largeJobs = 0;
  private installed?: Promise<string | undefined>;
  private readonly pools = new Map<string, { started: Promise<Started>; users: number; timer?: NodeJS.Timeout }>();
  /** A number for each weight's memory, which a training step replaces. */
  private readonly serials = new WeakMap<object, number>();
  private nextSerial = 0;

  openLargeJob(): Disposable {
    this.largeJobs++;
    return { [Symbol.dispose]: () => void this.largeJobs-- };
  }

  async run(program: Program, input: unknown): Promise<Float32Array[] | undefined> {
    const { slots } = program;
    const pays = this.largeJobs > 0 && sum(slots.map(({ value }) => value.size)) >= LEAST_WEIGHTS;
    if (!pays && !slots.some(({ int8 }) => int8)) return undefined;
    const library = await this.install();
    if (!library) return undefined;
    using writer = new BatchWriter(program, input);
    if (sum(Array.from(writer.weights.values(), ({ tensor }) => tensor.size)) > MOST_WEIGHTS) return undefined;

    const key = this.identify(writer);
    const entry = this.pools.getOrInsertComputed(key, () => ({ started: start(library, writer), users: 0 }));
    entry.users++;
    clearTimeout(entry.timer);
    try {
      const { pool, tables } = await entry.started;
      for (const [index, lookup] of writer.lookups.entries()) writer.feeds[lookup.name] = lookUp(tables[index], lookup);
      return await pool.run(writer.feeds);
    } finally {
      if (--entry.users === 0) entry.timer = setTimeout(() => this.close(key), IDLE_MILLISECONDS).unref();
    }
  }

  private close(key: string): void {
    this.pools.get(key)?.started.then(
      ({ pool }) => pool.close(),
      () => {},
    );
    this.pools.delete(key);
  }

  private install(): Promise<string | undefined> {
    this.installed ??= installOnnxRuntime().catch((error) => {
      if (!(error instanceof ExplainedError)) throw error;
      notice(`ONNX Runtime is not used, so this is slower. ${error.message}`);
      return undefined;
    });
    return this.installed;
  }

  private identify({ graph, weights, lookups }: BatchWriter): string {
    const read = [...weights.values(), ...lookups.map(({ table }) => ({ tensor: table, int8: false }))];
    const serials = read.map(({ tensor, int8 }) => [
      this.serials.getOrInsertComputed(tensor.handle as object, () => this.nextSerial++),
      int8,
    ]);
    const constants = graph.initializers.map(({ data }) => String(data));
    return hash('sha1', JSON.stringify([graph.nodes, constants, serials]));
  }
}

async function start(library: string, { graph, weights, lookups }: BatchWriter): Promise<Started> {
  const embedded = await Promise.all(Array.from(weights.values(), embedWeight));
  const model = encodeModel({ ...graph, initializers: [...graph.initializers, ...embedded.flat()] });
  const pool = new SessionPool(library, model);
  return { pool, tables: await Promise.all(lookups.map(({ table }) => backend.read(table))) };
}

function lookUp(values: Float32Array, { table, ids }: Lookup): Feed {
  const width = table.shape[1];
  const data = new Float32Array(ids.values.length * width);
  for (const [row, id] of ids.values.entries()) data.set(values.subarray(id * width, (id + 1) * width), row * width);
  return { data, shape: [...ids.shape, width] };
}
