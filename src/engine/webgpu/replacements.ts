// Stand-ins for kernels of @tensorflow/tfjs-backend-webgpu 4.22 that the engine reaches through plain operations.
import type { KernelFunc, TensorInfo } from '@tensorflow/tfjs-core';
import { tf } from '../backend.ts';
import { webGpuBackend } from './backend.ts';
import { dispatch, f32, i32 } from './shader.ts';

// The library transposes, then gives each sum 64 threads, which mostly wait for each other when the sum is short.
const SHORT_ROW = 64;
const SHORT_COLUMN = 1024;

type Call = Parameters<KernelFunc>[0];

export function replaceKernels(): void {
  replace(tf.Softmax, softmax);
  replace(tf.AddN, addInPairs);
  replace(tf.Sum, (call, original) => sumShortAxis(call, 'sum') ?? original(call));
  replace(tf.Mean, (call, original) => sumShortAxis(call, 'mean') ?? original(call));
}

function replace(name: string, kernel: (call: Call, original: KernelFunc) => ReturnType<KernelFunc>): void {
  const config = tf.getKernel(name, 'webgpu');
  tf.unregisterKernel(name, 'webgpu');
  tf.registerKernel({ ...config, kernelFunc: (call) => kernel(call, config.kernelFunc) });
}

/** Beyond 65,535 rows, the library's softmax runs spare rows, which write over the last real value. */
function softmax({ inputs }: Call): TensorInfo {
  const logits = inputs.logits as TensorInfo;
  const width = logits.shape[logits.shape.length - 1];
  return dispatch({
    name: 'rowSoftmax',
    inputs: { logits },
    uniforms: { width: i32(width) },
    result: logits.shape,
    threads: tf.util.sizeFromShape(logits.shape) / width,
    body: `
      let start = index * uniforms.width;
      let end = start + uniforms.width;
      var largest = logits[start];
      for (var at = start; at < end; at++) { largest = max(largest, logits[at]); }
      var total = 0.0;
      for (var at = start; at < end; at++) { total += exp(logits[at] - largest); }
      for (var at = start; at < end; at++) { result[at] = exp(logits[at] - largest) / total; }`,
  });
}

/** One thread for each sum. Gives nothing unless the call reduces a single short axis. */
function sumShortAxis({ inputs, attrs }: Call, kind: 'sum' | 'mean'): TensorInfo | undefined {
  const x = inputs.x as TensorInfo;
  const { axis: named, keepDims } = attrs as { axis: number | number[]; keepDims: boolean };
  const axes = tf.util.parseAxisParam(named, x.shape);
  if (axes.length !== 1 || x.dtype !== 'float32') return undefined;
  const [axis] = axes;
  const count = x.shape[axis];
  const stride = tf.util.sizeFromShape(x.shape.slice(axis + 1));
  if (count === 0 || count > (stride === 1 ? SHORT_ROW : SHORT_COLUMN)) return undefined;
  return dispatch({
    name: 'sumShortAxis',
    inputs: { x },
    uniforms: { count: i32(count), stride: i32(stride), divisor: f32(kind === 'mean' ? count : 1) },
    result: keepDims ? x.shape.with(axis, 1) : x.shape.toSpliced(axis, 1),
    body: `
      let stride = uniforms.stride;
      let start = index / stride * stride * uniforms.count + index % stride;
      var total = 0.0;
      for (var at = 0; at < uniforms.count; at++) { total += x[start + at * stride]; }
      result[index] = total / uniforms.divisor;`,
  });
}

/** The library binds all terms at once, and a shader may have only eight buffers. A step has a term a micro-batch. */
function addInPairs(call: Call, original: KernelFunc): TensorInfo {
  const add = (...terms: TensorInfo[]): TensorInfo =>
    original({ ...call, inputs: terms as unknown as Call['inputs'] }) as TensorInfo;
  const [first, ...others] = Object.values(call.inputs) as TensorInfo[];
  return others.reduce((sum, term) => {
    const next = add(sum, term);
    webGpuBackend().disposeData(sum.dataId);
    return next;
  }, add(first));
}
