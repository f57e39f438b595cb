// A program is a function of arrays. An eager backend runs it at each call; a compiler traces it once for each shape.
import { backend, offload, type Slot } from './backend.ts';
import { dispose, HostArray, scope, type Tensor } from './tensor.ts';

/** The same nested objects and lists, with a tensor in place of each host array. */
export type OnDevice<Input> = Input extends HostArray | Tensor
  ? Tensor
  : Input extends object
    ? { [Key in keyof Input]: OnDevice<Input[Key]> }
    : Input;

/** Copies nested lists and plain objects, with `change` applied to all else. */
export function mapLeaves(input: unknown, change: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(input)) return input.map((item) => mapLeaves(item, change));
  if (input?.constructor !== Object) return change(input);
  return Object.fromEntries(Object.entries(input).map(([key, item]) => [key, mapLeaves(item, change)]));
}

export function upload<Input>(input: Input): OnDevice<Input> {
  return mapLeaves(input, (leaf) => (leaf instanceof HostArray ? backend.upload(leaf) : leaf)) as OnDevice<Input>;
}

/**
 * All that varies between calls must come from the input or the slots, because a compiler calls `compute` only once
 * for each shape. The caller frees the results.
 */
export function program<Input>(
  name: string,
  slots: Slot[],
  compute: (input: OnDevice<Input>) => Tensor[],
): (input: Input) => Tensor[] {
  return (
    backend.compile?.({ name, slots, compute }) ??
    ((input) => scope(() => compute(upload(input)).map((result) => result.view())))
  );
}

/** A program that changes no slot, and whose results are wanted on the host. On a CPU, ONNX Runtime may run it. */
export function inference<Input>(
  name: string,
  slots: Slot[],
  compute: (input: OnDevice<Input>) => Tensor[],
): (input: Input) => Promise<Float32Array[]> {
  const run = program(name, slots, compute);
  return async (input) => (await offload?.run({ name, slots, compute }, input)) ?? readResults(run(input));
}

/** Brings the results of a program to the host, and frees them. */
export async function readResults(results: Tensor[]): Promise<Float32Array[]> {
  try {
    return await Promise.all(results.map((result) => backend.read(result)));
  } finally {
    dispose(results);
  }
}
