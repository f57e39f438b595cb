import tf, { type KernelBackend, type TensorInfo } from '@tensorflow/tfjs-core';
import { BufferPool } from './buffer-pool.ts';
import { Failures } from './failures.ts';

export interface Uniform {
  type: 'float32' | 'int32' | 'uint32';
  data: number[];
}

/** What is used of the class in @tensorflow/tfjs-backend-webgpu 4.22, whose own types may not be installed. */
export declare class WebGpuLibrary extends KernelBackend {
  constructor(device: GPUDevice, info: GPUAdapterInfo);
  readonly device: GPUDevice;
  bufferManager: BufferPool;
  tensorMap: { get(dataId: object): { shape: number[]; resource: GPUBuffer } };
  tensorToBinding(tensor: TensorInfo): GPUBufferBinding;
  runWebGPUProgram(
    program: object,
    inputs: TensorInfo[],
    dtype: 'float32',
    uniforms: Uniform[],
    output?: TensorInfo,
  ): TensorInfo;
}

export function webGpuLibrary(): WebGpuLibrary {
  return tf.backend() as WebGpuLibrary;
}

/** The library's backend, with bounded memory, and with reads that throw when the work before them failed. */
export function adaptLibrary(Library: typeof WebGpuLibrary, device: GPUDevice, info: GPUAdapterInfo): WebGpuLibrary {
  const failures = new Failures(device);

  // The pool's buffers can be longer than their tensors, so bindings and reads are cut to size.
  class Backend extends Library {
    override bufferManager = new BufferPool(device);

    override tensorToBinding({ dataId, shape }: TensorInfo): GPUBufferBinding {
      const size = tf.util.sizeFromShape(shape) * Float32Array.BYTES_PER_ELEMENT;
      return { buffer: this.tensorMap.get(dataId).resource, size };
    }

    override async read(dataId: object): ReturnType<KernelBackend['read']> {
      const size = tf.util.sizeFromShape(this.tensorMap.get(dataId).shape);
      try {
        return (await super.read(dataId)).slice(0, size);
      } finally {
        await failures.check();
        this.bufferManager.sweep();
      }
    }
  }
  return new Backend(device, info);
}
