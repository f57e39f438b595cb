// The `webgpu` package is Dawn, Chrome's WebGPU. It is large and has an install script that npm warns about, so it is an
// optional peer in package.json, and is fetched only on machines that may have a GPU.
import { globSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { findPeer, installPeer } from '../install/peers.ts';

export const DAWN = 'webgpu';

/** Gives the URL to import Dawn from: the project's own copy, or else one in the cache. Undefined if there is no GPU. */
export async function findDawn(): Promise<string | undefined> {
  const path =
    findPeer(DAWN) ??
    (mayHaveGpu() && (await installPeer(DAWN, { name: 'WebGPU', size: '0.1 GB on disk' }, { retry: true })));
  return path ? pathToFileURL(path).href : undefined;
}

/** On Linux, a GPU's driver makes one of these device files. The last is WSL's. */
function mayHaveGpu(): boolean {
  return process.platform !== 'linux' || globSync('/dev/{dri/renderD*,nvidia0,dxg}').length > 0;
}
