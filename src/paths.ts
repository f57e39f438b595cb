import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import envPaths from 'env-paths';

export const packageRoot: string = fileURLToPath(new URL('..', import.meta.url));

/** Where the native library and downloaded data sets are kept. */
export const cacheFolder: string = envPaths('raps-humset', { suffix: '' }).cache;

export const packageVersion: string = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8')).version;
