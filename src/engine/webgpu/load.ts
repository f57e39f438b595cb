import { createRequire } from 'node:module';
import { ExplainedError } from '../../errors.ts';
import { tf, useBackend } from '../backend.ts';
import { createBackend, type WebGpuBackend } from './backend.ts';
import { webGpuKernels } from './kernels.ts';
import { ADAPTER_OPTIONS, DAWN, TFJS_WEBGPU } from './probe.ts';
import { replaceKernels } from './replacements.ts';

const TFJS_CORE = '@tensorflow/tfjs-core';
const TILED_MATMUL = 3;

const require = createRequire(import.meta.url);

/** Makes 'webgpu' the active backend. */
export async function loadWebGpu(): Promise<void> {
  const Library = loadLibrary();
  const adapter = await requestAdapter();
  // By default a tensor may have 128 MiB, which is less than most embedding tables.
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  const device = await adapter.requestDevice({ requiredLimits: { maxBufferSize, maxStorageBufferBindingSize } });
  const backend = createBackend(Library, device, adapter.info);
  tf.registerBackend('webgpu', () => backend);
  await tf.setBackend('webgpu');
  // Otherwise small tensors are computed on the host, and the tests' tiny models would skip those shaders.
  tf.env().set('WEBGPU_CPU_FORWARD', false);
  // One of the other products adds atomically, which rounds differently in every run.
  tf.env().set('WEBGPU_MATMUL_PROGRAM_TYPE', TILED_MATMUL);
  replaceKernels();
}

/** Before `navigator.gpu` exists, the library registers its kernels but no backend of its own. */
function loadLibrary(): typeof WebGpuBackend {
  // If CUDA was tried first, its copy of tfjs-core is loaded, and the library must get that one.
  if (tf) require.cache[require.resolve(TFJS_CORE)] ??= { exports: tf, loaded: true } as NodeJS.Module;
  useBackend(require(TFJS_CORE), webGpuKernels);
  return require(TFJS_WEBGPU).WebGPUBackend;
}

async function requestAdapter(): Promise<GPUAdapter> {
  const dawn: { create(options: string[]): GPU; globals: object } = await import(DAWN);
  const gpu = dawn.create([]);
  Object.assign(globalThis, dawn.globals);
  // The library looks for it here, and Dawn shuts down once nothing refers to it. Node 20 has no navigator.
  globalThis.navigator ??= {} as Navigator;
  Object.assign(navigator, { gpu });
  const adapter = await gpu.requestAdapter(ADAPTER_OPTIONS);
  if (!adapter) throw new ExplainedError('The WebGPU adapter did not start. Use --device cpu.');
  return adapter;
}
