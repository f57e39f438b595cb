import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ExplainedError } from '../../errors.ts';
import { cacheFolder, packageRoot } from '../../paths.ts';

/** Later versions print two log lines as they load, whatever the log level. */
export const TENSORFLOW_VERSION = '2.20.0';

const manifest = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));
export const TFJS_NODE = '@tensorflow/tfjs-node-gpu';
export const TFJS_NODE_VERSION: string = manifest.optionalDependencies[TFJS_NODE];

/** One build of the native backend: which of Google's wheels it comes from, and where it is installed. */
export interface Target {
  folder: string;
  wheel: string;
  platformTag: string;
  cuda: boolean;
}

const WHEELS: Record<string, Pick<Target, 'wheel' | 'platformTag'>> = {
  'linux-x64-cuda': { wheel: 'tensorflow', platformTag: 'manylinux2014_x86_64' },
  'linux-x64-cpu': { wheel: 'tensorflow-cpu', platformTag: 'manylinux2014_x86_64' },
  'linux-arm64-cpu': { wheel: 'tensorflow', platformTag: 'manylinux2014_aarch64' },
  'darwin-arm64-cpu': { wheel: 'tensorflow', platformTag: 'macosx_12_0_arm64' },
};

export function cudaTarget(): Target | undefined {
  return target('cuda');
}

export function cpuTarget(): Target {
  const found = target('cpu');
  if (found) return found;
  throw new ExplainedError(
    `The native backend has no build for ${process.platform} ${process.arch}; ` +
      'use Linux (on Windows, WSL 2) or a Mac with Apple silicon.',
  );
}

function target(flavour: 'cpu' | 'cuda'): Target | undefined {
  const name = `${process.platform}-${process.arch}-${flavour}`;
  const folder = join(cacheFolder, 'native', `tensorflow-${TENSORFLOW_VERSION}-tfjs-${TFJS_NODE_VERSION}-${name}`);
  return WHEELS[name] && { ...WHEELS[name], folder, cuda: flavour === 'cuda' };
}

export function hasNvidiaGpu(): boolean {
  return nvidiaGpus().length > 0;
}

/** The cards' UUIDs, which CUDA_VISIBLE_DEVICES takes. Their numbers can differ between nvidia-smi and CUDA. */
export function nvidiaGpus(): string[] {
  const { status, stdout } = spawnSync('nvidia-smi', ['--list-gpus'], { encoding: 'utf8', timeout: 30_000 });
  const cards = status === 0 ? [...stdout.matchAll(/^GPU (\d+)(?:.*UUID: ([\w-]+))?/gm)] : [];
  return cards.map(([, index, uuid]) => uuid ?? index);
}
