// Large packages with install scripts are optional peers in package.json. They are fetched when they are first needed.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { cacheFolder, peerVersions } from '../../paths.ts';
import { type Installation, installOnce } from './installation.ts';
import { installNpmPackages, TOOLS } from './workshop.ts';

/** The path of a package's main file, if the project has its own copy. */
export function findPeer(peer: string): string | undefined {
  try {
    return createRequire(import.meta.filename).resolve(peer);
  } catch {
    return undefined;
  }
}

/** As `findPeer`, for a copy in the cache. */
export async function installPeer(peer: string, described: Pick<Installation, 'name' | 'size'>): Promise<string> {
  const version = peerVersions[peer];
  const folder = await installOnce(
    {
      ...described,
      folder: join(cacheFolder, 'native', `${peer}-${version}`),
      wheels: [],
      tools: [TOOLS.npm],
      finish: (workshop) => installNpmPackages(workshop, { [peer]: version }),
    },
    { retry: true },
  );
  return createRequire(join(folder, 'package.json')).resolve(peer);
}
