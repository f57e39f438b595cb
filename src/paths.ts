import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import envPaths from 'env-paths';

export const packageRoot: string = fileURLToPath(new URL('..', import.meta.url));

/** Where the native library and downloaded data sets are kept. */
export const cacheFolder: string = envPaths('raps-humset', { suffix: '' }).cache;

const manifest = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));

export const packageVersion: string = manifest.version;

/** The optional peers in package.json. npm leaves them out, and set-up fetches them without their install scripts. */
export const peerVersions: Record<string, string> = manifest.peerDependencies;
