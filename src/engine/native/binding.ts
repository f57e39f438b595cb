import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { notice } from '../../progress.ts';
import { COMPILER, installNpmPackages, run, type Workshop } from '../install/workshop.ts';
import { BINDING, libraryPath, TFJS_NODE_FOLDER } from './load.ts';
import { TFJS_NODE, TFJS_NODE_VERSION } from './target.ts';

const onMac = process.platform === 'darwin';

/** The package's own install script is skipped: it would download a libtensorflow too old for current GPUs. */
export async function buildBinding(workshop: Workshop): Promise<void> {
  notice(`  downloading ${TFJS_NODE}@${TFJS_NODE_VERSION}`);
  await installNpmPackages(workshop, { [TFJS_NODE]: TFJS_NODE_VERSION, 'node-api-headers': '1.9.0' });
  await compileBinding(workshop);
}

/** Builds against Node-API alone, so the result serves every version of Node. */
async function compileBinding(workshop: Workshop): Promise<void> {
  notice('  compiling the binding');
  const addon = onMac ? ['-bundle', '-undefined', 'dynamic_lookup'] : ['-shared', '-fPIC'];
  const headers = ['-DNAPI_VERSION=8', '-Inode_modules/node-api-headers/include', '-Itensorflow/include'];
  const sources = ['tfjs_backend.cc', 'tfjs_binding.cc'].map((file) => join(TFJS_NODE_FOLDER, 'binding', file));
  const libraries = [libraryPath('cc'), libraryPath('framework')];
  // A relative search path lets the finished folder be renamed.
  const searchPath = `-Wl,-rpath,${onMac ? '@loader_path' : '$ORIGIN'}/../../../../../tensorflow`;
  await mkdir(dirname(join(workshop.folder, BINDING)), { recursive: true });
  await run(
    workshop,
    [COMPILER, '-std=c++17', '-O2', ...addon, ...headers, ...sources, ...libraries, searchPath, '-o', BINDING],
    'The binding to TensorFlow did not compile',
  );
}
