import { createRequire } from 'node:module';
import tf from '@tensorflow/tfjs-core';
import { ExplainedError } from '../../errors.ts';
import type { Backend } from '../backend.ts';
import { WebGpuBackend } from './backend.ts';
import { findDawn } from './dawn.ts';
import { adaptLibrary, type WebGpuLibrary } from './library.ts';
import { ADAPTER_OPTIONS, TFJS_WEBGPU } from './probe.ts';

const TILED_MATMUL = 3;

const require = createRequire(import.meta.url);

export async function startWebGpu(): Promise<Backend> {
  // Before `navigator.gpu` exists, the library registers its kernels but no backend of its own.
  const Library: typeof WebGpuLibrary = require(TFJS_WEBGPU).WebGPUBackend;
  const adapter = await requestAdapter();
  // By default a tensor may have 128 MiB, which is less than most embedding tables.
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  const device = await adapter.requestDevice({ requiredLimits: { maxBufferSize, maxStorageBufferBindingSize } });
  const library = adaptLibrary(Library, device, adapter.info);
  tf.registerBackend('webgpu', () => library);
  await tf.setBackend('webgpu');
  // Otherwise small tensors are computed on the host, and the tests' tiny models would skip those shaders.
  tf.env().set('WEBGPU_CPU_FORWARD', false);
  // One of the other products adds atomically, which rounds differently in every run.
  tf.env().set('WEBGPU_MATMUL_PROGRAM_TYPE', TILED_MATMUL);
  return new WebGpuBackend();
}

async function requestAdapter(): Promise<GPUAdapter> {
  const dawn: { create(options: string[]): GPU; globals: object } = await import((await findDawn()) as string);
  const gpu = dawn.create([]);
  Object.assign(globalThis, dawn.globals);
  // The library looks for it here, and Dawn shuts down once nothing refers to it.
  Object.assign(navigator, { gpu });
  const adapter = await gpu.requestAdapter(ADAPTER_OPTIONS);
  if (!adapter) throw new ExplainedError('The WebGPU adapter did not start. Use --device cpu.');
  return adapter;
}
