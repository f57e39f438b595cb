import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { notice } from '../../progress.ts';
import { BINDING, TFJS_NODE_FOLDER } from './load.ts';
import { TFJS_NODE, TFJS_NODE_VERSION } from './target.ts';
import { COMPILER, run, type Workshop } from './workshop.ts';

const onMac = process.platform === 'darwin';

/** The package's own install script is skipped: it would download a libtensorflow too old for current GPUs. */
export async function fetchPackages(workshop: Workshop): Promise<void> {
  const name = `${TFJS_NODE}@${TFJS_NODE_VERSION}`;
  notice(`  downloading ${name}`);
  const dependencies = { [TFJS_NODE]: TFJS_NODE_VERSION, 'node-api-headers': '1.9.0' };
  await writeFile(join(workshop.folder, 'package.json'), JSON.stringify({ private: true, dependencies }));
  // An npm that started this process has left its settings in the environment, and flags outrank those.
  const here = [`--prefix=${workshop.folder}`, '--global=false', '--dry-run=false', '--install-strategy=hoisted'];
  await run(
    workshop,
    ['npm', 'install', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=warn', ...here],
    `npm could not install ${name}`,
  );
}

/** Builds against Node-API alone, so the result serves every version of Node. */
export async function compileBinding(workshop: Workshop): Promise<void> {
  notice('  compiling the binding');
  const addon = onMac ? ['-bundle', '-undefined', 'dynamic_lookup'] : ['-shared', '-fPIC'];
  const headers = ['-DNAPI_VERSION=8', '-Inode_modules/node-api-headers/include', '-Itensorflow/include'];
  const sources = ['tfjs_backend.cc', 'tfjs_binding.cc'].map((file) => join(TFJS_NODE_FOLDER, 'binding', file));
  const libraries = ['cc', 'framework'].map((part) => `tensorflow/libtensorflow_${part}.${onMac ? '2.dylib' : 'so.2'}`);
  // A relative search path lets the finished folder be renamed.
  const searchPath = `-Wl,-rpath,${onMac ? '@loader_path' : '$ORIGIN'}/../../../../../tensorflow`;
  await mkdir(dirname(join(workshop.folder, BINDING)), { recursive: true });
  await run(
    workshop,
    [COMPILER, '-std=c++17', '-O2', ...addon, ...headers, ...sources, ...libraries, searchPath, '-o', BINDING],
    'The binding to TensorFlow did not compile',
  );
}
