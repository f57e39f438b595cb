// Runs programs through XLA. Each is traced once for each shape of its input, and its slots are updated in place.
import { countElements, sum } from '../../collections.ts';
import type { Precision, Program, Slot } from '../backend.ts';
import { mapLeaves } from '../program.ts';
import { floats, HostArray, integers, scope, Tensor } from '../tensor.ts';
import type { Pointer } from './pjrt.ts';
import { bitcast, printModule, reshape, slice, Value } from './stablehlo.ts';
import { Tracer, wrap } from './tracer.ts';

/** Where programs run. */
export interface Accelerator {
  /** NVIDIA's cards have bfloat16 from 8.0. */
  readonly computeCapability?: number;
  load(name: string, module: string): Pointer;
  upload(array: HostArray): Pointer;
  execute(executable: Pointer, inputs: BigUint64Array, outputCount: number): BigUint64Array;
  read(buffer: Pointer, size: number): Float32Array;
  free(buffer: Pointer): void;
  peakBytes(): number | undefined;
}

/** The tensors of one call: the upload of all its host arrays, then those of its input that were on the device. */
type CallTensors = Tensor[];
type Source = (call: CallTensors) => DeviceBuffer;

/** The handle of a tensor that is on the device. */
interface DeviceBuffer {
  pointer?: Pointer;
}

interface Compiled {
  executable: Pointer;
  /** Where each argument comes from. */
  sources: Source[];
  /** The slots that the first results replace. */
  updated: Slot[];
  resultShapes: number[][];
}

export class XlaBackend extends Tracer {
  private readonly accelerator: Accelerator;
  /** Kept across traces, because what a model caches may refer to the arguments of an earlier one. */
  private readonly sources = new WeakMap<Value, Source>();
  /** During a trace: the argument that stands for each buffer that is in no slot. */
  private trace?: Map<DeviceBuffer, Value>;

  constructor(accelerator: Accelerator) {
    super();
    this.accelerator = accelerator;
  }

  usePrecision(wanted?: Precision): Precision {
    const { computeCapability } = this.accelerator;
    // A CPU imitates bfloat16 only when asked, to test it.
    this.usesBfloat16 = computeCapability ? computeCapability >= 8 && wanted !== 'float32' : wanted === 'bfloat16';
    return this.usesBfloat16 ? 'bfloat16' : 'float32';
  }

  peakBytes(): number | undefined {
    return this.accelerator.peakBytes();
  }

  override upload(array: HostArray): Tensor {
    return this.trace ? super.upload(array) : this.own(array.shape, this.accelerator.upload(array));
  }

  override fill(shape: number[], value: number): Tensor {
    return this.trace
      ? super.fill(shape, value)
      : this.upload(floats(new Float32Array(countElements(shape)).fill(value), shape));
  }

  async read(x: Tensor): Promise<Float32Array> {
    return this.accelerator.read(pointerTo(bufferOf(x)), x.size);
  }

  compile(program: Program): (input: unknown) => Tensor[] {
    const bySignature = new Map<string, Compiled>();
    return (input) =>
      scope(() => {
        const [arrays, tensors] = [[] as HostArray[], [] as Tensor[]];
        const signature = mapLeaves(input, (leaf) => {
          if (leaf instanceof HostArray) arrays.push(leaf);
          else if (leaf instanceof Tensor) tensors.push(leaf);
          else return leaf;
          return leaf.shape;
        });
        const key = JSON.stringify([this.usesBfloat16, signature]);
        const compiled = bySignature.getOrInsertComputed(key, () => this.build(program, input, arrays));
        return this.run(compiled, [this.upload(joinArrays(arrays)), ...tensors]);
      });
  }

  private run({ executable, sources, updated, resultShapes }: Compiled, call: CallTensors): Tensor[] {
    const inputs = new BigUint64Array(sources.length);
    for (const [index, source] of sources.entries()) inputs[index] = pointerTo(source(call));
    const outputs = this.accelerator.execute(executable, inputs, resultShapes.length);
    const results = resultShapes.map((shape, index) => this.own(shape, outputs[index]));
    for (const [index, slot] of updated.entries()) {
      slot.value.dispose();
      slot.value = results[index].retain();
    }
    return results.slice(updated.length);
  }

  private build({ name, slots, compute }: Program, input: unknown, arrays: HostArray[]): Compiled {
    const held = slots.map(({ value }) => value);
    this.trace = new Map();
    let traced!: { updated: Slot[]; donated: Value[]; results: Value[] };
    try {
      scope(() => {
        const standIns = slots.map((slot) => this.argument(slot.value.shape, () => bufferOf(slot.value)));
        for (const [index, slot] of slots.entries()) slot.value = wrap(standIns[index]);
        const results = compute(this.standInFor(input, arrays));
        const changed = [...slots.keys()].filter((index) => slots[index].value.handle !== standIns[index]);
        const updated = changed.map((index) => slots[index]);
        const values = [...updated.map(({ value }) => value), ...results].map((result) => this.unwrap(result));
        traced = { updated, donated: changed.map((index) => standIns[index]), results: values };
      });
    } finally {
      this.trace = undefined;
      for (const [index, slot] of slots.entries()) {
        if (slot.value !== held[index]) slot.value.dispose();
        slot.value = held[index];
      }
    }
    const { module, inputs } = printModule(traced.results, traced.donated);
    return {
      executable: this.accelerator.load(name, module),
      sources: inputs.map((value) => this.sources.get(value) as Source),
      updated: traced.updated,
      resultShapes: traced.results.map(({ shape }) => shape),
    };
  }

  /** All host arrays travel as one upload, of which each is a slice. */
  private standInFor(input: unknown, arrays: HostArray[]): unknown {
    const joined = this.argument([joinedLength(arrays)], ([upload]) => bufferOf(upload), 'i32');
    let [end, tensorCount] = [0, 0];
    return mapLeaves(input, (leaf) => {
      if (leaf instanceof Tensor) {
        const index = ++tensorCount;
        return wrap(this.argument(leaf.shape, (call) => bufferOf(call[index])));
      }
      if (!(leaf instanceof HostArray)) return leaf;
      const { values, shape } = leaf;
      end += values.length;
      const bits = reshape(slice(joined, end - values.length, values.length), shape);
      return wrap(bitcast(bits, values instanceof Int32Array ? 'i32' : 'f32'));
    });
  }

  private argument(shape: number[], source: Source, element: Value['element'] = 'f32'): Value {
    const value = new Value(shape, element);
    this.sources.set(value, source);
    return value;
  }

  /** A tensor that is in no slot becomes an argument as it is. Using the program after that tensor is freed is an error. */
  protected unwrap(x: Tensor): Value {
    if (!this.trace) throw new Error('With XLA, tensors are computed only inside a program.');
    if (x.handle instanceof Value) return x.handle;
    return this.trace.getOrInsertComputed(bufferOf(x), (buffer) => this.argument(x.shape, () => buffer));
  }

  private own(shape: number[], pointer: Pointer): Tensor {
    const buffer: DeviceBuffer = { pointer };
    return Tensor.wrap(shape, buffer, () => {
      buffer.pointer = undefined;
      this.accelerator.free(pointer);
    });
  }
}

function bufferOf({ handle }: Tensor): DeviceBuffer {
  return handle as DeviceBuffer;
}

function pointerTo({ pointer }: DeviceBuffer): Pointer {
  if (pointer) return pointer;
  throw new Error('A program reads a tensor that has been freed. Whatever is replaced between calls must be a slot.');
}

/** At least 1, since an upload cannot be empty. */
function joinedLength(arrays: HostArray[]): number {
  return sum(arrays.map(({ values }) => values.length)) || 1;
}

function joinArrays(arrays: HostArray[]): HostArray {
  const joined = new Int32Array(joinedLength(arrays));
  let end = 0;
  for (const { values } of arrays) {
    joined.set(new Int32Array(values.buffer, values.byteOffset, values.length), end);
    end += values.length;
  }
  return integers(joined);
}
