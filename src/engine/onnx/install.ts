// The install script of onnxruntime-node downloads CUDA libraries, which are not used here.
import type { InstallOptions } from '../install/installation.ts';
import { findPeer, installPeer } from '../install/peers.ts';
import { run, type Workshop } from '../install/workshop.ts';

const PACKAGE = 'onnxruntime-node';

/** Gives the path to load ONNX Runtime from: the project's own copy, or else one in the cache. */
export async function installOnnxRuntime(options?: InstallOptions): Promise<string> {
  return findPeer(PACKAGE) ?? installPeer(PACKAGE, { name: 'ONNX Runtime', size: '0.3 GB on disk', check }, options);
}

function check(workshop: Workshop): Promise<void> {
  const command = [process.execPath, '--eval', `require('${PACKAGE}')`];
  return run(workshop, command, 'ONNX Runtime does not load on this machine');
}
