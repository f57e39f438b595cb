import { join } from 'node:path';
import { ExplainedError } from '../../errors.ts';
import { cacheFolder, peerVersions } from '../../paths.ts';

export const TENSORFLOW_VERSION = '2.22.1';

export const TFJS_NODE = '@tensorflow/tfjs-node-gpu';
export const TFJS_NODE_VERSION: string = peerVersions[TFJS_NODE];

/** One build of the native backend: which of Google's wheels it comes from, and where it is installed. */
export interface Target {
  folder: string;
  wheel: string;
  cuda: boolean;
}

const WHEELS: Record<string, string> = {
  'linux-x64-cuda': 'tensorflow',
  'linux-x64-cpu': 'tensorflow-cpu',
  'linux-arm64-cpu': 'tensorflow',
  'darwin-arm64-cpu': 'tensorflow',
};

export function cudaTarget(): Target | undefined {
  return findTarget('cuda');
}

export function cpuTarget(): Target {
  const found = findTarget('cpu');
  if (found) return found;
  throw new ExplainedError(
    `The native backend has no build for ${process.platform} ${process.arch}; ` +
      'use Linux (on Windows, WSL 2) or a Mac with Apple silicon.',
  );
}

function findTarget(flavour: 'cpu' | 'cuda'): Target | undefined {
  const name = `${process.platform}-${process.arch}-${flavour}`;
  const folder = join(cacheFolder, 'native', `tensorflow-${TENSORFLOW_VERSION}-tfjs-${TFJS_NODE_VERSION}-${name}`);
  return WHEELS[name] ? { wheel: WHEELS[name], folder, cuda: flavour === 'cuda' } : undefined;
}
