import tf from '@tensorflow/tfjs-core';
import { countElements } from '../../collections.ts';
import type { Tensor } from '../tensor.ts';
import { unwrap, wrap } from '../tfjs/backend.ts';
import { type Uniform, webGpuLibrary } from './library.ts';

const WORKGROUP_SIZE = 64;

interface Shader {
  /** The key under which it is compiled, once. */
  name: string;
  /** WGSL for thread `index`. It reads the inputs and `uniforms` by name, and writes `result`. */
  body: string;
  functions?: string;
  inputs: Record<string, Tensor>;
  uniforms: Record<string, Uniform>;
  /** The result's shape, or a tensor to write into. */
  result: number[] | Tensor;
  /** By default, one for each value of the result. */
  threads?: number;
}

export const f32 = (value: number): Uniform => ({ type: 'float32', data: [value] });
export const i32 = (value: number): Uniform => ({ type: 'int32', data: [value] });
export const u32 = (value: number): Uniform => ({ type: 'uint32', data: [value] });

export function runShader({ name, body, functions = '', inputs, result, ...shader }: Shader): Tensor {
  const [shape, target] = Array.isArray(result) ? [result] : [result.shape, unwrap(result)];
  const threads = shader.threads ?? countElements(shape);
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
  const buffers = Object.values(inputs).map(unwrap);
  const output = webGpuLibrary().runWebGPUProgram(program, buffers, 'float32', Object.values(uniforms), target);
  return Array.isArray(result) ? wrap(tf.engine().makeTensorFromTensorInfo(output)) : result;
}
