import { createRequire } from 'node:module';
import { join } from 'node:path';
import util from 'node:util';
import { ExplainedError, messageOf } from '../../errors.ts';
import { divertSignals } from './signals.ts';
import { TFJS_NODE } from './target.ts';

// Paths inside an installed folder.
export const TFJS_NODE_FOLDER: string = join('node_modules', TFJS_NODE);
export const BINDING: string = join(TFJS_NODE_FOLDER, 'lib/napi-v8/tfjs_binding.node');

const require = createRequire(import.meta.url);

/** Gives the TensorFlow.js of an installed folder, with the 'tensorflow' backend active. */
export function loadNative(folder: string, options: { useGpu: boolean }): typeof import('@tensorflow/tfjs-core') {
  process.env.TF_ENABLE_ONEDNN_OPTS ??= '1';
  process.env.TF_FORCE_GPU_ALLOW_GROWTH ??= 'true';
  process.env.TF_CPP_MIN_LOG_LEVEL ??= '2';
  if (!options.useGpu) process.env.CUDA_VISIBLE_DEVICES = '-1';
  // tfjs-node calls these two, which Node 22 warns about and Node 23 removed.
  Object.assign(util, { isArray: Array.isArray, isNullOrUndefined: (value: unknown): boolean => value == null });
  divertSignals();
  try {
    return require(join(folder, TFJS_NODE_FOLDER));
  } catch (error) {
    const [cause] = messageOf(error).split('\n');
    throw new ExplainedError(`The native backend does not load (${cause}); delete ${folder}, then run \`raps setup\`.`);
  }
}
