import { existsSync } from 'node:fs';
import { ExplainedError } from '../../errors.ts';
import { notice } from '../../progress.ts';
import { type InstallOptions, installOnce } from '../install/installation.ts';
import type { Wheel } from '../install/wheels.ts';
import { run, TOOLS, type Workshop } from '../install/workshop.ts';
import { buildBinding } from './binding.ts';
import { TFJS_NODE_FOLDER } from './load.ts';
import { cpuTarget, cudaTarget, type Target, TENSORFLOW_VERSION } from './target.ts';

const TENSORFLOW_FILES = [
  /^tensorflow\/libtensorflow_(cc|framework)\.(so\.2|2\.dylib)$/,
  /^tensorflow\/include\/(tensorflow|xla\/tsl)\/c\/.+\.h$/,
  /^tensorflow\/include\/(tensorflow\/core|tsl)\/platform\/ctstring\w*\.h$/,
];

/**
 * The `and-cuda` extra of the TensorFlow wheel, without the libraries for random numbers and for several GPUs.
 * They are unpacked into `nvidia/`, beside `tensorflow/`, which is where TensorFlow's RUNPATH looks.
 */
const CUDA_WHEELS: Wheel[] = [
  'nvidia-cublas-cu12==12.9.3.13',
  'nvidia-cuda-cupti-cu12==12.9.79',
  'nvidia-cuda-nvcc-cu12==12.9.86',
  'nvidia-cuda-nvrtc-cu12==12.9.86',
  'nvidia-cuda-runtime-cu12==12.9.79',
  'nvidia-cudnn-cu12==9.29.0.40',
  'nvidia-cufft-cu12==11.4.1.4',
  'nvidia-cusolver-cu12==11.7.5.82',
  'nvidia-cusparse-cu12==12.5.10.65',
  'nvidia-nvjitlink-cu12==12.9.86',
].map((requirement) => ({
  requirement,
  files: [/^nvidia\/\w+\/lib\/[^/]+\.so[.\d]*$/, /^nvidia\/cuda_nvcc\/(bin|nvvm)\//],
}));

export interface NativeOptions extends InstallOptions {
  /** Install the CUDA build, which only `--no-compile` needs. */
  cuda?: boolean;
}

/** Gives the folder of the native backend, building it first if the cache has none. */
export async function installNative({ cuda = false, ...options }: NativeOptions = {}): Promise<string> {
  const target = chooseTarget(cuda);
  const tensorflow = { requirement: `${target.wheel}==${TENSORFLOW_VERSION}`, files: TENSORFLOW_FILES };
  return installOnce(
    {
      name: `TensorFlow ${TENSORFLOW_VERSION}${target.cuda ? ' with CUDA 12' : ''}`,
      size: target.cuda ? '3 GB to download, 5.6 GB on disk' : '0.4 GB to download, 1.2 GB on disk',
      folder: target.folder,
      wheels: target.cuda ? [tensorflow, ...CUDA_WHEELS] : [tensorflow],
      tools: [TOOLS.npm, TOOLS.compiler],
      finish: buildAndCheck,
    },
    options,
  );
}

/** A CUDA build also runs on the CPU, so once there is one, no other is needed. */
function chooseTarget(wantsCuda: boolean): Target {
  const cuda = cudaTarget();
  if (wantsCuda && !cuda) throw new ExplainedError('The CUDA build is for Linux on x64 only. Leave out --cuda.');
  return cuda && (wantsCuda || existsSync(cuda.folder)) ? cuda : cpuTarget();
}

async function buildAndCheck(workshop: Workshop): Promise<void> {
  await buildBinding(workshop);
  notice('  checking that it loads');
  await run(
    workshop,
    [process.execPath, '--eval', `require('./${TFJS_NODE_FOLDER}')`],
    'TensorFlow does not load on this machine',
  );
}
