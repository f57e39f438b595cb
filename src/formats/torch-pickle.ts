import { type BufferReader, Parser } from 'pickleparser';
import { z } from 'zod';
import { messageOf, UserError } from '../errors.ts';
import type { FileBytes } from './file-bytes.ts';
import { type ElementType, isFloat } from './stored-tensor.ts';

/** A flat array in the checkpoint, which several tensors may share. */
export class Storage {
  readonly key: string;
  readonly type: ElementType;
  readonly length: number;

  constructor(key: string, type: ElementType, length: number) {
    this.key = key;
    this.type = type;
    this.length = length;
  }
}

export class TensorView {
  readonly storage: Storage;
  readonly offset: number;
  readonly shape: number[];
  readonly strides: number[];

  constructor(storage: Storage, offset: number, shape: number[], strides: number[]) {
    this.storage = storage;
    this.offset = offset;
    this.shape = shape;
    this.strides = strides;
  }
}

export interface Pickled {
  value: unknown;
  /** Every storage that the value refers to, by key. */
  storages: Map<string, Storage>;
}

type StandIn = (...args: never[]) => unknown;

const STORAGE_TYPES = new Map<string, ElementType>([
  ['torch.DoubleStorage', 'F64'],
  ['torch.FloatStorage', 'F32'],
  ['torch.HalfStorage', 'F16'],
  ['torch.BFloat16Storage', 'BF16'],
  ['torch.LongStorage', 'I64'],
  ['torch.IntStorage', 'I32'],
  ['torch.ShortStorage', 'I16'],
  ['torch.CharStorage', 'I8'],
  ['torch.ByteStorage', 'U8'],
  ['torch.BoolStorage', 'BOOL'],
]);

const count = z.int().nonnegative();
const storageClass = z.custom<() => ElementType>((value) => typeof value === 'function');
/** The tag, class, key, device and length. The legacy format adds an empty sixth field. */
const storageId = z.tuple([z.literal('storage'), storageClass, z.string(), z.string(), count, z.null().optional()]);
/** The storage, offset, shape and strides, then `requires_grad` and the backward hooks. */
const tensorArguments = z
  .tuple([z.instanceof(Storage), count, z.array(count), z.array(count), z.unknown(), z.unknown()])
  .refine(([, , shape, strides]) => shape.length === strides.length);

/** The only Python names that a checkpoint may use, each with what runs in its place. */
const ALLOWED = new Map<string, StandIn>([
  ['collections.OrderedDict', (items?: [unknown, unknown][]) => new Map(items)],
  ['torch._utils._rebuild_tensor_v2', rebuildTensor],
  ['torch._utils._rebuild_parameter', (tensor: unknown) => tensor],
  ['torch._utils._rebuild_parameter_with_state', (tensor: unknown) => tensor],
  ...[...STORAGE_TYPES].map(([name, type]): [string, StandIn] => [name, () => type]),
]);

/** Reads the next pickle as data. Nothing that it names is looked up outside the allow-list. */
export function unpickle(file: FileBytes, reader: BufferReader): Pickled {
  const storages = new Map<string, Storage>();
  const parser = new Parser({
    unpicklingTypeOfDictionary: 'Map',
    nameResolver: { resolve: (module, name) => standInFor(file, `${module}.${name}`) },
    persistentResolver: { resolve: (id) => registerStorage(id, storages) },
  });
  try {
    return { value: parser.read(reader), storages };
  } catch (error) {
    if (error instanceof UserError) throw error;
    const cause = error instanceof z.ZodError ? 'a tensor is described in an unknown way' : messageOf(error);
    throw file.damaged(`its pickle cannot be read (${cause})`);
  }
}

/** Finds the model's weights, which may be nested, and may lie beside an epoch count or an optimiser's state. */
export function findStateDict(file: FileBytes, checkpoint: unknown): Map<string, TensorView> {
  const found = [...namedDicts(checkpoint, 'checkpoint', new Set())]
    .map(([place, dict]) => ({ place, tensors: tensorsIn(dict) }))
    .filter(({ tensors }) => [...tensors.values()].some(isWeight));
  if (found.length === 1) return found[0].tensors;
  const places = found.map(({ place }) => place).join(', ');
  const problem = found.length === 0 ? 'no state dict' : `several state dicts (${places})`;
  throw new UserError(`${file.path} holds ${problem}. Save the model's alone: torch.save(model.state_dict(), path).`);
}

function standInFor(file: FileBytes, name: string): StandIn {
  const standIn = ALLOWED.get(name);
  // A pickle can set attributes on what it names, so it gets a wrapper that nothing else uses.
  if (standIn) return (...args) => standIn(...args);
  throw new UserError(
    `${file.path} refers to the Python object ${name}, which is not plain tensor data and is never loaded. ` +
      'Save the weights alone: torch.save(model.state_dict(), path).',
  );
}

function registerStorage(id: unknown, storages: Map<string, Storage>): Storage {
  const [, readType, key, , length] = storageId.parse(id);
  const storage = storages.get(key) ?? new Storage(key, z.enum([...STORAGE_TYPES.values()]).parse(readType()), length);
  storages.set(key, storage);
  return storage;
}

function rebuildTensor(...args: unknown[]): TensorView {
  const [storage, offset, shape, strides] = tensorArguments.parse(args);
  return new TensorView(storage, offset, shape, strides);
}

/** Follows string keys only, which leaves out an optimiser's state: that is keyed by number. */
function* namedDicts(value: unknown, place: string, seen: Set<unknown>): Generator<[string, Map<unknown, unknown>]> {
  if (!(value instanceof Map) || seen.has(value)) return;
  seen.add(value);
  yield [place, value];
  for (const [key, child] of value) {
    if (typeof key === 'string') yield* namedDicts(child, `${place}['${key}']`, seen);
  }
}

function tensorsIn(dict: Map<unknown, unknown>): Map<string, TensorView> {
  const tensors = new Map<string, TensorView>();
  for (const [key, value] of dict) {
    if (typeof key === 'string' && value instanceof TensorView) tensors.set(key, value);
  }
  return tensors;
}

/** Distinguishes weights from a saved loss or random state. */
function isWeight({ storage, shape }: TensorView): boolean {
  return isFloat(storage.type) && shape.length > 0;
}
