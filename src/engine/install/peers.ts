// Large packages with install scripts are optional peers in package.json. They are fetched when they are first needed.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { cacheFolder, peerVersions } from '../../paths.ts';
import { type Installation, type InstallOptions, installOnce } from './installation.ts';
import { installNpmPackages, TOOLS, type Workshop } from './workshop.ts';

/** A command that can do without the package should not wait a minute for npm's retries. */
const IMPATIENT = ['--fetch-retries=0', '--fetch-timeout=10000'];

/** The path of a package's main file, if the project has its own copy. */
export function findPeer(peer: string): string | undefined {
  try {
    return createRequire(import.meta.filename).resolve(peer);
  } catch {
    return undefined;
  }
}

interface Described extends Pick<Installation, 'name' | 'size'> {
  /** Fails if the package cannot be used here. */
  check?: Installation['finish'];
}

/** As `findPeer`, for a copy in the cache. */
export async function installPeer(
  peer: string,
  { check, ...described }: Described,
  options?: InstallOptions,
): Promise<string> {
  const version = peerVersions[peer];
  async function finish(workshop: Workshop): Promise<void> {
    await installNpmPackages(workshop, { [peer]: version }, options?.retry ? [] : IMPATIENT);
    await check?.(workshop);
  }
  const folder = join(cacheFolder, 'native', `${peer}-${version}`);
  await installOnce({ ...described, folder, wheels: [], tools: [TOOLS.npm], finish }, options);
  return createRequire(join(folder, 'package.json')).resolve(peer);
}
