// The install script of onnxruntime-node downloads CUDA libraries, which are not used here.
import { findPeer, installPeer } from '../install/peers.ts';

const PACKAGE = 'onnxruntime-node';

/** Gives the path to load ONNX Runtime from: the project's own copy, or else one in the cache. */
export async function installOnnxRuntime(): Promise<string> {
  return findPeer(PACKAGE) ?? installPeer(PACKAGE, { name: 'ONNX Runtime', size: '0.3 GB on disk' });
}
