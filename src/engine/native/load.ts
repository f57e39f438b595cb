import { closeSync, openSync } from 'node:fs';
import { createRequire } from 'node:module';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { ExplainedError, messageOf } from '../../errors.ts';
import { ffi, loadPermanently } from '../ffi.ts';
import type { Binding } from './backend.ts';
import { TFJS_NODE } from './target.ts';

// Paths inside an installed folder.
export const TFJS_NODE_FOLDER: string = join('node_modules', TFJS_NODE);
export const BINDING: string = join(TFJS_NODE_FOLDER, 'lib/napi-v8/tfjs_binding.node');

const STDERR = 2;

const require = createRequire(import.meta.url);

/** Gives the compiled binding of an installed folder. */
export function loadNative(folder: string, options: { useGpu: boolean }): Binding {
  process.env.TF_ENABLE_ONEDNN_OPTS ??= '1';
  process.env.TF_FORCE_GPU_ALLOW_GROWTH ??= 'true';
  process.env.TF_CPP_MIN_LOG_LEVEL ??= '2';
  if (!options.useGpu) process.env.CUDA_VISIBLE_DEVICES = '-1';
  // By default TensorFlow would round the inputs of products to TF32 on recent cards.
  process.env.NVIDIA_TF32_OVERRIDE = '0';
  try {
    loadFrameworkQuietly(folder);
    return require(join(folder, BINDING));
  } catch (error) {
    const [cause] = messageOf(error).split('\n');
    throw new ExplainedError(`The native backend does not load (${cause}); delete ${folder}, then run \`raps setup\`.`);
  }
}

export function libraryPath(part: 'cc' | 'framework'): string {
  return `tensorflow/libtensorflow_${part}.${process.platform === 'darwin' ? '2.dylib' : 'so.2'}`;
}

/** This library prints two lines about oneDNN as it loads, before it reads its log level. */
function loadFrameworkQuietly(folder: string): void {
  const { dup, dup2 } = ffi.dlopen(null, {
    dup: { arguments: ['int32'], return: 'int32' },
    dup2: { arguments: ['int32', 'int32'], return: 'int32' },
  }).functions;
  const [stderr, nowhere] = [dup(STDERR), openSync(devNull, 'w')];
  dup2(nowhere, STDERR);
  loadPermanently(join(folder, libraryPath('framework')));
  dup2(stderr, STDERR);
  for (const descriptor of [stderr, nowhere]) closeSync(descriptor);
}
