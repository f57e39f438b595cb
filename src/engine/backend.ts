import type * as core from '@tensorflow/tfjs-core';
import type { Kernels } from './kernels.ts';

export type Tensor = core.Tensor;
export type TensorFlow = Omit<typeof core, 'default'>;

// Only one copy of tfjs-core may be loaded and the native backend brings its own, so nothing imports it directly.
export let tf: TensorFlow;
export let kernels: Kernels;

export function useBackend(library: TensorFlow, backendKernels: Kernels): void {
  tf = library;
  kernels = backendKernels;
}

const constants = { float32: new Map<number, Tensor>(), int32: new Map<number, Tensor>() };

/** A scalar that is uploaded once and never freed: for the few numbers that every step uses. */
export function constant(value: number, type: keyof typeof constants = 'float32'): Tensor {
  const tensor = constants[type].get(value) ?? tf.keep(tf.scalar(value, type));
  constants[type].set(value, tensor);
  return tensor;
}
