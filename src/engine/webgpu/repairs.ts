// Kernels of @tensorflow/tfjs-backend-webgpu 4.22 that fail on large inputs, wrapped to work in pieces.
import type { KernelFunc, TensorInfo } from '@tensorflow/tfjs-core';
import { type Tensor, tf } from '../backend.ts';
import { webGpuBackend } from './backend.ts';

export function repairKernels(): void {
  repair(tf.Softmax, softmaxInPieces);
  repair(tf.AddN, addInPairs);
}

function repair(kernelName: string, wrap: (original: KernelFunc) => KernelFunc): void {
  const config = tf.getKernel(kernelName, 'webgpu');
  tf.unregisterKernel(kernelName, 'webgpu');
  tf.registerKernel({ ...config, kernelFunc: wrap(config.kernelFunc) });
}

/** With more rows than one dispatch holds, the original runs spare rows, which write over the last real value. */
function softmaxInPieces(original: KernelFunc): KernelFunc {
  return (call) => {
    const logits = call.inputs.logits as Tensor;
    const width = logits.shape[logits.rank - 1];
    const rows = logits.size / width;
    const limit = webGpuBackend().device.limits.maxComputeWorkgroupsPerDimension;
    if (rows <= limit) return original(call);
    return handOver(() => {
      const halves = tf.split(tf.reshape(logits, [rows, width]), [Math.floor(rows / 2), Math.ceil(rows / 2)]);
      return tf.reshape(tf.concat(halves.map((half) => tf.softmax(half))), logits.shape);
    });
  };
}

/** The original binds every term at once, and a shader may have only eight buffers. */
function addInPairs(): KernelFunc {
  return ({ inputs }) => handOver(() => (Object.values(inputs) as Tensor[]).reduce((sum, term) => tf.add(sum, term)));
}

/** A kernel gives the engine bare data with a reference of its own, not a tensor. */
function handOver(compute: () => Tensor): TensorInfo {
  const result = tf.tidy(() => tf.clone(compute()));
  const { dataId, shape, dtype } = result;
  webGpuBackend().incRef(dataId);
  result.dispose();
  return { dataId, shape, dtype };
}
