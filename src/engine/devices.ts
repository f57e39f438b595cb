import { ExplainedError, UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { tf, useBackend } from './backend.ts';
import { portableKernels } from './kernels.ts';
import { hasNvidiaGpu, installNative, TENSORFLOW_VERSION } from './native/install.ts';
import { nativeKernels } from './native/kernels.ts';
import { loadNative } from './native/load.ts';
import { nativeBackend } from './native/raw-ops.ts';

export type DeviceChoice = 'auto' | 'cuda' | 'webgpu' | 'cpu' | 'wasm';

export interface Runtime {
  backend: 'tensorflow' | 'wasm';
  device: 'cuda' | 'cpu';
  /** Why this backend and device were chosen. */
  reason: string;
  versions: Record<string, string>;
}

let started: Promise<Runtime> | undefined;

/** Starts the backend. A process has one, so later calls give the first one's result. */
export function startEngine(choice: DeviceChoice): Promise<Runtime> {
  started ??= choice === 'wasm' ? startWasm('--device wasm was given') : startNativeOrFallBack(choice);
  return started;
}

async function startNativeOrFallBack(choice: DeviceChoice): Promise<Runtime> {
  if (choice === 'cuda' && !hasNvidiaGpu()) {
    throw new UserError('--device cuda: nvidia-smi lists no NVIDIA GPU. Install its driver, or use --device cpu.');
  }
  try {
    useBackend(loadNative(await installNative(), { useGpu: choice !== 'cpu' }), nativeKernels);
  } catch (error) {
    if (choice !== 'auto' || !(error instanceof ExplainedError)) throw error;
    notice(`Running on WASM, which is much slower. ${error.message}`);
    return startWasm(error.message);
  }

  const device = nativeBackend().isUsingGpuDevice ? 'cuda' : 'cpu';
  let reason = `--device ${choice} was given`;
  if (device === 'cpu' && choice !== 'cpu' && hasNvidiaGpu()) {
    reason = 'TensorFlow cannot use the NVIDIA GPU: check CUDA_VISIBLE_DEVICES, and that the driver supports CUDA 12';
    if (choice === 'cuda') throw new UserError(`--device cuda: ${reason}.`);
    notice(`Running on the CPU. ${reason}.`);
  } else if (choice === 'auto') {
    reason = `the native library is installed, and there is ${device === 'cuda' ? 'an' : 'no'} NVIDIA GPU`;
  }
  return { backend: 'tensorflow', device, reason, versions: { ...versions(), tensorflow: TENSORFLOW_VERSION } };
}

async function startWasm(reason: string): Promise<Runtime> {
  useBackend((await import('@tensorflow/tfjs-core')).default, portableKernels);
  await import('@tensorflow/tfjs-backend-wasm');
  if (!(await tf.setBackend('wasm'))) throw new ExplainedError('The WASM backend did not start.');
  return { backend: 'wasm', device: 'cpu', reason, versions: versions() };
}

function versions(): Record<string, string> {
  return { node: process.versions.node, tfjs: tf.version_core };
}
