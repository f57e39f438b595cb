import type { TensorInfo } from '@tensorflow/tfjs-core';
import { type Tensor, tf } from '../backend.ts';
import { type Uniform, webGpuBackend } from './backend.ts';

const WORKGROUP_SIZE = 64;

interface Shader {
  /** The key under which it is compiled, once. */
  name: string;
  /** WGSL for thread `index`. It reads the inputs and `uniforms` by name, and writes `result`. */
  body: string;
  functions?: string;
  inputs: Record<string, TensorInfo>;
  uniforms: Record<string, Uniform>;
  /** The result's shape, or a tensor to write into. */
  result: number[] | Tensor;
  /** By default, one for each value of the result. */
  threads?: number;
}

export const f32 = (value: number): Uniform => ({ type: 'float32', data: [value] });
export const i32 = (value: number): Uniform => ({ type: 'int32', data: [value] });
export const u32 = (value: number): Uniform => ({ type: 'uint32', data: [value] });

export function runShader(shader: Shader): Tensor {
  const output = dispatch(shader);
  return Array.isArray(shader.result) ? tf.engine().makeTensorFromTensorInfo(output) : shader.result;
}

/** Gives the result as a registered kernel must: as bare data. */
export function dispatch({ name, body, functions = '', inputs, result, ...shader }: Shader): TensorInfo {
  const [shape, target] = Array.isArray(result) ? [result] : [result.shape, result];
  const threads = shader.threads ?? tf.util.sizeFromShape(shape);
  const uniforms = { ...shader.uniforms, threads: i32(threads) };
  const program = {
    shaderKey: name,
    variableNames: Object.keys(inputs),
    uniforms: Object.entries(uniforms)
      .map(([key, { type }]) => `${key}: ${type[0]}32,`)
      .join(' '),
    outputShape: shape,
    workgroupSize: [WORKGROUP_SIZE, 1, 1],
    dispatchLayout: { x: [...shape.keys()] },
    dispatch: [Math.ceil(threads / WORKGROUP_SIZE), 1, 1],
    getUserCode: (): string => `${functions} fn main(index: i32) { if (index < uniforms.threads) { ${body} } }`,
  };
  return webGpuBackend().runWebGPUProgram(program, Object.values(inputs), 'float32', Object.values(uniforms), target);
}
