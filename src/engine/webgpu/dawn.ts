// The `webgpu` package is Dawn, Chrome's WebGPU. It is large and has an install script that npm warns about, so it is an
// optional peer in package.json, and is fetched only on machines that may have a GPU.
import { globSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { cacheFolder, peerVersions } from '../../paths.ts';
import { installOnce } from '../install/installation.ts';
import { installNpmPackages, TOOLS } from '../install/workshop.ts';

export const DAWN = 'webgpu';

/** Gives the URL to import Dawn from: the project's own copy, or else one in the cache. Undefined if there is no GPU. */
export async function findDawn(): Promise<string | undefined> {
  const own = resolveDawn(import.meta.filename);
  if (own || !mayHaveGpu()) return own;
  const version = peerVersions[DAWN];
  const folder = await installOnce(
    {
      name: 'WebGPU',
      size: '0.1 GB on disk',
      folder: join(cacheFolder, 'native', `${DAWN}-${version}`),
      wheels: [],
      tools: [TOOLS.npm],
      finish: (workshop) => installNpmPackages(workshop, { [DAWN]: version }),
    },
    { retry: true },
  );
  return resolveDawn(join(folder, 'package.json'));
}

function resolveDawn(importer: string): string | undefined {
  try {
    return pathToFileURL(createRequire(importer).resolve(DAWN)).href;
  } catch {
    return undefined;
  }
}

/** On Linux, a GPU's driver makes one of these device files. The last is WSL's. */
function mayHaveGpu(): boolean {
  return process.platform !== 'linux' || globSync('/dev/{dri/renderD*,nvidia0,dxg}').length > 0;
}
