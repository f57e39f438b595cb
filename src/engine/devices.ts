// Chooses a backend, and starts it.
import { ExplainedError, messageOf, UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { type Precision, useBackend } from './backend.ts';
import { type DeviceChoice, type DeviceSettings, spellOut } from './device-choice.ts';
import { testDevice } from './device-tests.ts';
import { NativeBackend } from './native/backend.ts';
import { installNative } from './native/install.ts';
import { loadNative } from './native/load.ts';
import { TENSORFLOW_VERSION, TFJS_NODE_VERSION } from './native/target.ts';
import { describeNvidiaGpu, hasNvidiaGpu, nvidiaGpus } from './nvidia.ts';
import { OnnxOffload } from './onnx/offload.ts';
import { type Adapter, probeAdapter } from './webgpu/probe.ts';
import { XlaBackend } from './xla/backend.ts';
import type { Options } from './xla/pjrt.ts';
import { chooseCudaPlugin, installPlugin, loadPlugin, pluginVersion } from './xla/plugins.ts';
import { CachingDevice } from './xla/program-cache.ts';

export type { DeviceChoice };

export interface Runtime {
  backend: 'xla' | 'tensorflow' | 'webgpu' | 'wasm';
  device: 'cuda' | 'gpu' | 'cpu';
  /** Why this backend and device were chosen. */
  reason: string;
  /** Of the encoder's products in training. */
  precision?: Precision;
  versions: Record<string, string>;
}

type Started = Omit<Runtime, 'reason'>;

const CHECK_THE_CARD = 'Check CUDA_VISIBLE_DEVICES, and that the driver supports CUDA 12.';

let started: Promise<Runtime> | undefined;

/** Starts the backend. A process has one, so later calls give the first one's result. */
export function startEngine(choice: DeviceChoice): Promise<Runtime> {
  const settings = spellOut(choice);
  started ??= settings.name === 'auto' ? startBest(settings.compile) : startNamed(settings);
  return started;
}

async function startNamed({ name, compile = name === 'cuda' }: DeviceSettings): Promise<Runtime> {
  const reason = `--device ${name} was given`;
  if (name === 'cuda' && !hasNvidiaGpu()) {
    throw new UserError('--device cuda: nvidia-smi lists no NVIDIA GPU. Install its driver, or use --device cpu.');
  }
  if (name === 'cuda' || name === 'cpu') return { ...(await (compile ? startXla : startNative)(name)), reason };
  if (compile) throw new UserError(`--compile works with --device cuda or cpu, not with ${name}. Leave one out.`);
  if (name === 'wasm') return { ...(await startWasm()), reason };
  const adapter = await probeAdapter();
  if (adapter.kind === 'missing') throw new UserError(`--device webgpu: ${adapter.problem}, or use --device cpu.`);
  return { ...(await startWebGpu(adapter)), reason };
}

/** An NVIDIA GPU that works; else WebGPU, if it is faster than the CPU; else the CPU, natively or in WASM. */
async function startBest(compile?: boolean): Promise<Runtime> {
  const hasCard = hasNvidiaGpu();
  const isHidden = hasCard && ['', '-1'].includes(process.env.CUDA_VISIBLE_DEVICES ?? 'all');
  const reasons = [isHidden ? 'CUDA_VISIBLE_DEVICES hides the NVIDIA GPU' : 'there is no NVIDIA GPU'];
  if (hasCard && !isHidden) {
    const compiles = compile ?? true;
    const problem = await findCudaProblem(compiles);
    if (!problem)
      return { ...(await (compiles ? startXla : startNative)('cuda')), reason: 'a test ran on the NVIDIA GPU' };
    notice(`The NVIDIA GPU is not used, because a test failed on it: ${problem}`);
    reasons[0] = 'a test failed on the NVIDIA GPU';
  }
  if (compile) return { ...(await startXla('cpu')), reason: `--compile was given, and ${reasons[0]}` };

  const nativeProblem = await findProblem(() => installNative());
  // WebGPU would find a hidden card all the same.
  const adapter = isHidden ? undefined : await probeAdapter();
  if (adapter?.kind === 'hardware') {
    const { isFaster, verdict } = await raceWebGpu(adapter, nativeProblem ? 'wasm' : 'cpu');
    reasons.push(verdict);
    if (isFaster) return { ...(await startWebGpu(adapter)), reason: reasons.join(', and ') };
  }
  const native = nativeProblem ?? (await startNative('cpu').catch(explainFailure));
  if (typeof native !== 'string') return { ...native, reason: reasons.join(', and ') };
  notice(`Running on WASM, which is much slower. ${native}`);
  return { ...(await startWasm()), reason: native };
}

async function findCudaProblem(compile: boolean): Promise<string | undefined> {
  // Installing comes first, so that the user sees its progress.
  const problem = await findProblem(() =>
    compile ? installPlugin(chooseCudaPlugin()) : installNative({ cuda: true }),
  );
  const hardware = [nvidiaGpus(), describeNvidiaGpu(), process.env.CUDA_VISIBLE_DEVICES];
  return problem ?? (await testDevice('cuda', compile, hardware)).problem?.concat('.');
}

async function raceWebGpu(adapter: Adapter, rival: 'cpu' | 'wasm'): Promise<{ isFaster: boolean; verdict: string }> {
  const { seconds, problem } = await testDevice('webgpu', false, adapter.name);
  if (seconds === undefined) return { isFaster: false, verdict: `a test failed on WebGPU (${problem})` };
  const ratio = ((await testDevice(rival, false, '')).seconds ?? Infinity) / seconds;
  return { isFaster: ratio > 1, verdict: `in a brief test WebGPU had ${ratio.toPrecision(2)} times the CPU's speed` };
}

function findProblem(work: () => Promise<unknown>): Promise<string | undefined> {
  return Promise.try(work).then(() => undefined, explainFailure);
}

/** Gives the message of a failure that has one for the user, and throws any other. */
function explainFailure(error: unknown): string {
  if (error instanceof ExplainedError) return error.message;
  throw error;
}

async function startXla(device: 'cuda' | 'cpu'): Promise<Started> {
  const name = device === 'cuda' ? chooseCudaPlugin() : 'cpu';
  const folder = await installPlugin(name);
  // The plugin would open every card that it can see, though only the first is used.
  if (device === 'cuda') process.env.CUDA_VISIBLE_DEVICES = (process.env.CUDA_VISIBLE_DEVICES ?? '0').split(',')[0];
  let accelerator: CachingDevice;
  try {
    // Unless told otherwise, the CUDA plugin takes three quarters of the card at once, and never more.
    const options: Options = device === 'cuda' ? { preallocate: false, memory_fraction: 0.98 } : {};
    accelerator = new CachingDevice(loadPlugin(folder), options, pluginVersion(name));
  } catch (error) {
    const remedy = device === 'cuda' ? CHECK_THE_CARD : `Delete ${folder}, then try again.`;
    throw new UserError(`XLA cannot start (${messageOf(error).split('\n')[0]}). ${remedy}`);
  }
  useBackend(new XlaBackend(accelerator));
  const versions = { node: process.versions.node, xla: pluginVersion(name), processor: accelerator.kind };
  return { backend: 'xla', device, versions };
}

async function startNative(device: 'cuda' | 'cpu'): Promise<Started> {
  const useGpu = device === 'cuda';
  const native = new NativeBackend(loadNative(await installNative({ cuda: useGpu }), { useGpu }));
  if (useGpu && native.runsOnHost) throw new UserError(`TensorFlow cannot use the NVIDIA GPU. ${CHECK_THE_CARD}`);
  useBackend(native, useGpu ? undefined : new OnnxOffload());
  return { backend: 'tensorflow', device, versions: { ...tfjsVersions(), tensorflow: TENSORFLOW_VERSION } };
}

async function startWebGpu({ kind, name }: Adapter): Promise<Started> {
  useBackend(await (await import('./webgpu/start.ts')).startWebGpu());
  return {
    backend: 'webgpu',
    device: kind === 'hardware' ? 'gpu' : 'cpu',
    versions: { ...tfjsVersions(), adapter: name },
  };
}

async function startWasm(): Promise<Started> {
  useBackend(await (await import('./wasm/backend.ts')).startWasm());
  return { backend: 'wasm', device: 'cpu', versions: tfjsVersions() };
}

function tfjsVersions(): Record<string, string> {
  return { node: process.versions.node, tfjs: TFJS_NODE_VERSION };
}
