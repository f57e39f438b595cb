import { ExplainedError, UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { useBackend } from './backend.ts';
import { NativeBackend } from './native/backend.ts';
import { hasNvidiaGpu, installNative, TENSORFLOW_VERSION } from './native/install.ts';
import { loadNative } from './native/load.ts';
import { TFJS_NODE_VERSION } from './native/target.ts';
import { type Adapter, probeAdapter } from './webgpu/probe.ts';

export type DeviceChoice = 'auto' | 'cuda' | 'webgpu' | 'cpu' | 'wasm';

export interface Runtime {
  backend: 'tensorflow' | 'webgpu' | 'wasm';
  device: 'cuda' | 'gpu' | 'cpu';
  /** Why this backend and device were chosen. */
  reason: string;
  versions: Record<string, string>;
}

const CUDA_UNUSABLE =
  'TensorFlow cannot use the NVIDIA GPU: check CUDA_VISIBLE_DEVICES, and that the driver supports CUDA 12';

let started: Promise<Runtime> | undefined;

/** Starts the backend. A process has one, so later calls give the first one's result. */
export function startEngine(choice: DeviceChoice): Promise<Runtime> {
  started ??= choice === 'auto' ? startBest() : startNamed(choice);
  return started;
}

async function startNamed(choice: Exclude<DeviceChoice, 'auto'>): Promise<Runtime> {
  const reason = `--device ${choice} was given`;
  if (choice === 'wasm') return startWasm(reason);
  if (choice === 'webgpu') {
    const adapter = await probeAdapter();
    if (adapter.kind === 'missing') throw new UserError(`--device webgpu: ${adapter.problem}, or use --device cpu.`);
    return startWebGpu(adapter, reason);
  }
  if (choice === 'cuda' && !hasNvidiaGpu()) {
    throw new UserError('--device cuda: nvidia-smi lists no NVIDIA GPU. Install its driver, or use --device cpu.');
  }
  const runtime = await startNative({ useGpu: choice === 'cuda' }, reason);
  if (runtime.device !== choice) throw new UserError(`--device cuda: ${CUDA_UNUSABLE}.`);
  return runtime;
}

/** CUDA, else WebGPU on a hardware adapter, else the native library on the CPU, else WASM. */
async function startBest(): Promise<Runtime> {
  const withNvidia = hasNvidiaGpu() ? await tryNative('an') : undefined;
  if (withNvidia?.runtime?.device === 'cuda') return withNvidia.runtime;
  const whyNotCuda = withNvidia && (withNvidia.problem ?? `${CUDA_UNUSABLE}.`);

  const adapter = await probeAdapter();
  if (adapter.kind === 'hardware') {
    if (whyNotCuda) notice(`Running on WebGPU. ${whyNotCuda}`);
    return startWebGpu(adapter, whyNotCuda ?? 'there is a WebGPU hardware adapter, and no NVIDIA GPU');
  }

  const { runtime, problem } = withNvidia ?? (await tryNative('no'));
  if (!runtime) {
    notice(`Running on WASM, which is much slower. ${problem}`);
    return startWasm(problem);
  }
  if (!whyNotCuda) return runtime;
  notice(`Running on the CPU. ${whyNotCuda}`);
  return { ...runtime, reason: CUDA_UNUSABLE };
}

type Attempt = { runtime: Runtime; problem?: never } | { runtime?: never; problem: string };

async function tryNative(nvidiaGpu: 'an' | 'no'): Promise<Attempt> {
  const reason = `the native library is installed, and there is ${nvidiaGpu} NVIDIA GPU`;
  try {
    return { runtime: await startNative({ useGpu: true }, reason) };
  } catch (error) {
    if (error instanceof ExplainedError) return { problem: error.message };
    throw error;
  }
}

async function startNative(options: { useGpu: boolean }, reason: string): Promise<Runtime> {
  const native = new NativeBackend(loadNative(await installNative(), options));
  useBackend(native);
  const device = native.runsOnHost ? 'cpu' : 'cuda';
  return { backend: 'tensorflow', device, reason, versions: { ...versions(), tensorflow: TENSORFLOW_VERSION } };
}

async function startWebGpu({ kind, name }: Adapter, reason: string): Promise<Runtime> {
  useBackend(await (await import('./webgpu/start.ts')).startWebGpu());
  const device = kind === 'hardware' ? 'gpu' : 'cpu';
  return { backend: 'webgpu', device, reason, versions: { ...versions(), adapter: name } };
}

async function startWasm(reason: string): Promise<Runtime> {
  useBackend(await (await import('./wasm/backend.ts')).startWasm());
  return { backend: 'wasm', device: 'cpu', reason, versions: versions() };
}

function versions(): Record<string, string> {
  return { node: process.versions.node, tfjs: TFJS_NODE_VERSION };
}
