// A client for PJRT, the C interface of XLA's plugins. Each function takes one struct: its own size, a pointer to
// extensions, then fields of 8 bytes, of which the last are results. The layouts are those of OpenXLA's pjrt_c_api.h.
import { ffi } from '../ffi.ts';
import type { HostArray } from '../tensor.ts';

/** The place of each function in the plugin's table. */
const FUNCTIONS = {
  ...{ Error_Destroy: 0, Error_Message: 1, Error_GetCode: 2, Plugin_Initialize: 3, Event_Destroy: 5, Event_Await: 8 },
  ...{ Client_Create: 10, Client_PlatformVersion: 14, Client_AddressableDevices: 16, Client_Compile: 20 },
  ...{ Client_BufferFromHostBuffer: 22, DeviceDescription_Attributes: 25, DeviceDescription_Kind: 26 },
  ...{ Device_GetDescription: 29, Device_MemoryStats: 34, Executable_Destroy: 40, Executable_Serialize: 49 },
  ...{ LoadedExecutable_GetExecutable: 51, LoadedExecutable_Execute: 55, Executable_DeserializeAndLoad: 56 },
  ...{ Buffer_Destroy: 58, Buffer_ToHostBuffer: 70, TopologyDescription_Create: 82, Compile: 89 },
  ...{ Executable_GetCompiledMemoryStats: 96 },
};
type FunctionName = keyof typeof FUNCTIONS;

const TABLE_OFFSET = 40;
/** Newer plugins add fields and refuse a struct that is too short, so each struct has this many, zero unless given. */
const STRUCT_WORDS = 40;
const NAMED_VALUE = { bytes: 56, string: 0, float: 3, bool: 4 };
const ELEMENT_TYPES = { int32: 4, float32: 11 };
const RESOURCE_EXHAUSTED = 8;
/** A CompileOptionsProto that asks for one replica and one partition. */
const COMPILE_OPTIONS = Uint8Array.of(0x1a, 4, 0x20, 1, 0x28, 1);

/** An address in the plugin. */
export type Pointer = bigint;
export type Options = Record<string, string | number | boolean>;
type Field = bigint | number | NodeJS.ArrayBufferView;

export class PjrtError extends Error {
  readonly isOutOfMemory: boolean;

  constructor(message: string, code: number) {
    super(message);
    // When a CUDA library runs out, the code is that of an internal error.
    this.isOutOfMemory = code === RESOURCE_EXHAUSTED || /out.of.memory/i.test(message);
  }
}

/** What each struct points at. The garbage collector cannot see through an address, so this keeps those alive. */
const pointees = new WeakMap<BigUint64Array, Field[]>();

function words(fields: Field[], length = fields.length): BigUint64Array {
  const array = new BigUint64Array(length);
  for (const [index, field] of fields.entries()) {
    array[index] = typeof field === 'object' ? ffi.getRawPointer(field) : BigInt(field);
  }
  pointees.set(array, fields);
  return array;
}

function struct(...fields: Field[]): BigUint64Array {
  return words([8 * STRUCT_WORDS, 0, ...fields], STRUCT_WORDS);
}

/** A string's two fields: its bytes and their number. */
export function text(value: string): [Uint8Array, number] {
  const bytes = new TextEncoder().encode(value);
  return [bytes, bytes.length];
}

function readText(address: Pointer, length: bigint): string {
  return ffi.toBuffer(address, Number(length)).toString();
}

/** A list's two fields: its entries and their number. */
export function namedValues(values: Options): Field[] {
  const encode = (value: Options[string]): Field[] => {
    if (typeof value === 'string') return [NAMED_VALUE.string, ...text(value)];
    if (typeof value === 'boolean') return [NAMED_VALUE.bool, Number(value), 1];
    return [NAMED_VALUE.float, new Uint32Array(Float32Array.of(value).buffer)[0], 1];
  };
  const entries = Object.entries(values).map(([name, value]) => [
    NAMED_VALUE.bytes,
    0,
    ...text(name),
    ...encode(value),
  ]);
  return [words(entries.flat()), entries.length];
}

/** The fields of a compilation: a StableHLO module, and the options. */
export function compilation(module: string): Field[] {
  return [struct(...text(module), ...text('mlir')), COMPILE_OPTIONS, COMPILE_OPTIONS.length];
}

export class Plugin {
  private readonly library: InstanceType<typeof ffi.DynamicLibrary>;
  private readonly functions: Record<string, (address: Pointer) => unknown>;

  constructor(path: string) {
    this.library = new ffi.DynamicLibrary(path);
    const table = this.library.getFunction('GetPjrtApi', { arguments: [], return: 'pointer' })() as Pointer;
    const bind = (place: number): Plugin['functions'][string] =>
      this.toFunction(ffi.getUint64(table, TABLE_OFFSET + 8 * place));
    this.functions = Object.fromEntries(Object.entries(FUNCTIONS).map(([name, place]) => [name, bind(place)]));
    this.call('Plugin_Initialize');
  }

  /** Gives the struct's fields after the call. */
  call(name: FunctionName, ...fields: Field[]): BigUint64Array {
    const input = struct(...fields);
    const error = this.callWith(name, input);
    if (error) throw this.takeError(error);
    return input.subarray(2);
  }

  callWith(name: FunctionName, input: BigUint64Array): Pointer {
    return this.functions[name](ffi.getRawPointer(input)) as Pointer;
  }

  toFunction(address: Pointer): (argument: Pointer) => unknown {
    return this.library.toFunction(address, { arguments: ['pointer'], return: 'pointer' });
  }

  private takeError(error: Pointer): PjrtError {
    const [message, code] = (['Error_Message', 'Error_GetCode'] as const).map((name) => {
      const output = struct(error);
      this.callWith(name, output);
      return output.subarray(3);
    });
    const taken = new PjrtError(readText(message[0], message[1]), Number(code[0]));
    this.callWith('Error_Destroy', struct(error));
    return taken;
  }
}

/** The plugin's first device. Work on it is queued, and only `read` waits. */
export class Device {
  /** Such as "NVIDIA H100 80GB HBM3". */
  readonly kind: string;
  readonly platform: string;
  /** Such as 9.0. Only NVIDIA's cards have one. */
  readonly computeCapability?: number;
  private readonly plugin: Plugin;
  private readonly client: Pointer;
  private readonly device: Pointer;
  /** Reused, because a step frees hundreds of buffers. */
  private readonly freeing = struct();

  constructor(plugin: Plugin, options: Options) {
    this.plugin = plugin;
    this.client = plugin.call('Client_Create', ...namedValues(options))[6];
    this.device = ffi.getUint64(plugin.call('Client_AddressableDevices', this.client)[1], 0);
    const readResult = ([, address, length]: BigUint64Array): string => readText(address, length);
    const description = plugin.call('Device_GetDescription', this.device)[1];
    this.kind = readResult(plugin.call('DeviceDescription_Kind', description));
    this.platform = readResult(plugin.call('Client_PlatformVersion', this.client));
    const [, count, attributes] = plugin.call('DeviceDescription_Attributes', description);
    for (let index = 0; index < count; index++) {
      const field = (word: number): bigint => ffi.getUint64(attributes, NAMED_VALUE.bytes * index + 8 * word);
      if (readText(field(2), field(3)) !== 'compute_capability') continue;
      this.computeCapability = Number.parseFloat(readText(field(5), field(6)));
    }
  }

  compile(module: string): Pointer {
    return this.plugin.call('Client_Compile', this.client, ...compilation(module))[4];
  }

  serialize(loaded: Pointer): Uint8Array {
    const executable = this.plugin.call('LoadedExecutable_GetExecutable', loaded)[1];
    const [, address, length, owner, deleter] = this.plugin.call('Executable_Serialize', executable);
    const bytes = ffi.toBuffer(address, Number(length));
    this.plugin.toFunction(deleter)(owner);
    this.plugin.call('Executable_Destroy', executable);
    return bytes;
  }

  deserialize(bytes: Uint8Array): Pointer {
    return this.plugin.call('Executable_DeserializeAndLoad', this.client, bytes, bytes.length)[3];
  }

  /** The values are copied before this returns. */
  upload({ values, shape }: HostArray): Pointer {
    const type = ELEMENT_TYPES[values instanceof Int32Array ? 'int32' : 'float32'];
    const array = [values, type, words(shape), shape.length];
    const results = this.plugin.call('Client_BufferFromHostBuffer', this.client, ...array, 0, 0, 0, this.device);
    this.plugin.call('Event_Destroy', results[11]);
    return results[12];
  }

  execute(executable: Pointer, inputs: BigUint64Array, outputCount: number): BigUint64Array {
    const outputs = new BigUint64Array(outputCount);
    this.plugin.call(
      'LoadedExecutable_Execute',
      executable,
      struct(),
      words([inputs]),
      1,
      inputs.length,
      words([outputs]),
    );
    return outputs;
  }

  read(buffer: Pointer, size: number): Float32Array {
    const values = new Float32Array(size);
    const event = this.plugin.call('Buffer_ToHostBuffer', buffer, 0, values, values.byteLength)[4];
    try {
      this.plugin.call('Event_Await', event);
    } finally {
      this.plugin.call('Event_Destroy', event);
    }
    return values;
  }

  free(buffer: Pointer): void {
    this.freeing[2] = buffer;
    this.plugin.callWith('Buffer_Destroy', this.freeing);
  }

  /** Only a card keeps count. */
  peakBytes(): number | undefined {
    return this.computeCapability && Number(this.plugin.call('Device_MemoryStats', this.device)[2]);
  }
}
