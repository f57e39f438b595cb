// Arrays on the host, tensors on the device, and when a tensor's memory is freed.
import { countElements } from '../collections.ts';

/** Values in the computer's own memory, ready to be uploaded. */
export class HostArray {
  readonly values: Float32Array | Int32Array;
  readonly shape: number[];

  constructor(values: Float32Array | Int32Array, shape: number[]) {
    this.values = values;
    this.shape = shape;
  }
}

export function floats(values: Float32Array | number[], shape: number[] = [values.length]): HostArray {
  return new HostArray(values instanceof Float32Array ? values : new Float32Array(values), shape);
}

export function integers(values: Int32Array | number[], shape: number[] = [values.length]): HostArray {
  return new HostArray(values instanceof Int32Array ? values : new Int32Array(values), shape);
}

/** A backend's memory, which is freed with the last tensor that refers to it. */
interface Storage {
  handle: unknown;
  references: number;
  free?(): void;
}

/** The tensors that each open scope will free, innermost last. */
const scopes: Tensor[][] = [];
let nextId = 0;
let liveCount = 0;

/** An immutable array of float32 values or int32 indices. Only the backend that made it knows what its handle is. */
export class Tensor {
  readonly id: number = nextId++;
  readonly shape: number[];
  #storage?: Storage;

  private constructor(shape: number[], storage: Storage, isScoped: boolean) {
    this.shape = shape;
    this.#storage = storage;
    storage.references++;
    liveCount++;
    if (isScoped) scopes.at(-1)?.push(this);
  }

  static wrap(shape: number[], handle: unknown, free?: () => void): Tensor {
    return new Tensor(shape, { handle, references: 0, free }, true);
  }

  /** How many tensors have not been freed. A count that grows from step to step is a leak. */
  static get liveCount(): number {
    return liveCount;
  }

  get rank(): number {
    return this.shape.length;
  }

  get size(): number {
    return countElements(this.shape);
  }

  get handle(): unknown {
    return this.storage.handle;
  }

  private get storage(): Storage {
    if (this.#storage) return this.#storage;
    throw new Error(`A tensor of shape [${this.shape}] was used after it was freed.`);
  }

  /** Another reference to the same values, which the current scope frees. */
  view(): Tensor {
    return new Tensor(this.shape, this.storage, true);
  }

  /** Another reference to the same values, which outlives every scope. The caller frees it. */
  retain(): Tensor {
    return new Tensor(this.shape, this.storage, false);
  }

  dispose(): void {
    if (!this.#storage) return;
    liveCount--;
    if (--this.#storage.references === 0) this.#storage.free?.();
    this.#storage = undefined;
  }
}

export function dispose(tensors: Iterable<Tensor>): void {
  for (const tensor of tensors) tensor.dispose();
}

/** Frees every tensor that `compute` makes, except those that it returns. */
// biome-ignore lint/suspicious/noConfusingVoidType: a scope may be opened for its effects alone.
export function scope<Result extends Tensor | Tensor[] | void>(compute: () => Result): Result {
  const made: Tensor[] = [];
  let returned: unknown[] = [];
  scopes.push(made);
  try {
    const result = compute();
    returned = Array.isArray(result) ? result : [result];
    return result;
  } finally {
    scopes.pop();
    for (const tensor of made) {
      if (returned.includes(tensor)) scopes.at(-1)?.push(tensor);
      else tensor.dispose();
    }
  }
}
