import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { notice } from '../../progress.ts';
import { BINDING, QUIETLY, TFJS_NODE_FOLDER } from './load.ts';
import { TFJS_NODE, TFJS_NODE_VERSION } from './target.ts';
import { COMPILER, run, type Workshop } from './workshop.ts';

/** An addon that exports `quietly(callback)`, which calls back with stderr shut. Node has no dup2 to do that with. */
const QUIETLY_SOURCE = `
#include <fcntl.h>
#include <node_api.h>
#include <unistd.h>

static napi_value Quietly(napi_env env, napi_callback_info info) {
  size_t count = 1;
  napi_value callback, receiver, result = nullptr;
  napi_get_cb_info(env, info, &count, &callback, &receiver, nullptr);
  int original = dup(STDERR_FILENO), nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDERR_FILENO);
  napi_call_function(env, receiver, callback, 0, nullptr, &result);
  dup2(original, STDERR_FILENO);
  close(original);
  close(nowhere);
  return result;
}

NAPI_MODULE_INIT() {
  napi_create_function(env, "quietly", NAPI_AUTO_LENGTH, Quietly, nullptr, &exports);
  return exports;
}
`;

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

export async function compileAddons(workshop: Workshop): Promise<void> {
  notice('  compiling the binding');
  const quietlySource = join(workshop.scratch, 'quietly.cc');
  await writeFile(quietlySource, QUIETLY_SOURCE);
  await compile(workshop, QUIETLY, [quietlySource]);

  const sources = ['tfjs_backend.cc', 'tfjs_binding.cc'].map((file) => join(TFJS_NODE_FOLDER, 'binding', file));
  const libraries = ['cc', 'framework'].map((part) => `tensorflow/libtensorflow_${part}.${onMac ? '2.dylib' : 'so.2'}`);
  // A relative search path lets the finished folder be renamed.
  const searchPath = `${onMac ? '@loader_path' : '$ORIGIN'}/../../../../../tensorflow`;
  await compile(workshop, BINDING, ['-Itensorflow/include', ...sources, ...libraries, `-Wl,-rpath,${searchPath}`]);
}

/** Builds against Node-API alone, so the result serves every version of Node. */
async function compile(workshop: Workshop, output: string, inputs: string[]): Promise<void> {
  await mkdir(dirname(join(workshop.folder, output)), { recursive: true });
  const addon = onMac ? ['-bundle', '-undefined', 'dynamic_lookup'] : ['-shared', '-fPIC'];
  const nodeApi = ['-DNAPI_VERSION=8', '-Inode_modules/node-api-headers/include'];
  await run(
    workshop,
    [COMPILER, '-std=c++17', '-O2', ...addon, ...nodeApi, ...inputs, '-o', output],
    'The binding to TensorFlow did not compile',
  );
}
