// XLA's plugins, and the CUDA libraries that the one for NVIDIA needs, from their makers' wheels.
import { hash } from 'node:crypto';
import { existsSync, globSync } from 'node:fs';
import { join } from 'node:path';
import { ExplainedError } from '../../errors.ts';
import { cacheFolder } from '../../paths.ts';
import { loadPermanently } from '../ffi.ts';
import { type InstallOptions, installOnce } from '../install/installation.ts';
import { describeNvidiaGpu } from '../nvidia.ts';
import { Plugin } from './pjrt.ts';

export type PluginName = 'cpu' | 'cuda12' | 'cuda13';

const CUDA_PLUGIN_VERSION = '0.12.2';

/** The first wheel is the plugin. It looks for the others in `nvidia/`, two folders above itself. */
const WHEELS: Record<PluginName, string[]> = {
  cpu: ['xla-cpu-pjrt==0.0.1'],
  cuda12: [
    `jax-cuda12-pjrt==${CUDA_PLUGIN_VERSION}`,
    ...['nvidia-cuda-runtime-cu12==12.9.79', 'nvidia-cuda-nvcc-cu12==12.9.86', 'nvidia-cuda-nvrtc-cu12==12.9.86'],
    ...['nvidia-nvjitlink-cu12==12.9.86', 'nvidia-cublas-cu12==12.9.3.13', 'nvidia-cudnn-cu12==9.29.0.40'],
  ],
  cuda13: [
    `jax-cuda13-pjrt==${CUDA_PLUGIN_VERSION}`,
    ...[
      'nvidia-cuda-runtime==13.5.76',
      'nvidia-cuda-nvcc==13.5.79.post1',
      'nvidia-nvvm==13.5.79',
      'nvidia-cuda-nvrtc==13.5.79',
    ],
    ...['nvidia-nvjitlink==13.5.79', 'nvidia-cublas==13.11.0.59', 'nvidia-cudnn-cu13==9.29.0.40'],
  ],
};
const PLUGIN_FILE = '{xla,jax}_plugins/*/*.so';
const WANTED_FILES = [
  /^(xla|jax)_plugins\/.*\.so$/,
  /^nvidia\/\w+\/lib\/[^/]+\.so[.\d]*$/,
  /^nvidia\/\w+\/(bin|nvvm)\//,
];
/** These have wrong search paths of their own, so they are loaded first, as JAX does. */
const LOADED_FIRST = ['cudart', 'nvrtc', 'cublasLt', 'cublas', 'cudnn'];

/** On an H100, trying Triton's matrix products beside cuBLAS's doubles the time to compile, and gains nothing. */
const XLA_FLAGS = '--xla_gpu_enable_triton_gemm=false';

/** The first drivers that run each major version of CUDA, and the oldest cards that CUDA 13 supports. */
const FIRST_DRIVER = { cuda12: 525, cuda13: 580 };
const CUDA13_CAPABILITY = 7.5;

/** The name and version of the plugin's wheel. */
export function pluginVersion(name: PluginName): string {
  return WHEELS[name][0].replace('==', '-');
}

/** Its name changes with the version of any wheel. */
export function pluginFolder(name: PluginName): string {
  return join(cacheFolder, 'xla', `${pluginVersion(name)}-${hash('sha256', WHEELS[name].join()).slice(0, 8)}`);
}

/** Prefers one that is installed. Without a card to ask, it is CUDA 12, which newer drivers run too. */
export function chooseCudaPlugin(): PluginName {
  const { driver, capability } = describeNvidiaGpu() ?? { driver: FIRST_DRIVER.cuda12, capability: 0 };
  if (driver < FIRST_DRIVER.cuda12) {
    throw new ExplainedError(
      `The NVIDIA driver is version ${driver}, and CUDA 12 needs ${FIRST_DRIVER.cuda12}. Update it.`,
    );
  }
  const usable: PluginName[] =
    driver >= FIRST_DRIVER.cuda13 && capability >= CUDA13_CAPABILITY ? ['cuda13', 'cuda12'] : ['cuda12'];
  return usable.find((name) => existsSync(pluginFolder(name))) ?? usable[0];
}

/** Gives the plugin's folder. */
export function installPlugin(name: PluginName, options?: InstallOptions): Promise<string> {
  if (process.platform !== 'linux' || (name === 'cpu' && process.arch !== 'x64')) {
    throw new ExplainedError(`XLA has no ${name} plugin for ${process.platform} ${process.arch}. Use --no-compile.`);
  }
  const installation = {
    name: name === 'cpu' ? 'XLA for the CPU' : `XLA with CUDA ${name.slice(-2)}`,
    size: name === 'cpu' ? '0.1 GB to download, 0.3 GB on disk' : 'about 1.5 GB to download, 3 GB on disk',
    folder: pluginFolder(name),
    wheels: WHEELS[name].map((requirement) => ({ requirement, files: WANTED_FILES })),
  };
  return installOnce(installation, options);
}

export function loadPlugin(folder: string): Plugin {
  process.env.TF_CPP_MIN_LOG_LEVEL ??= '3';
  // The user's flags come last, and so win.
  process.env.XLA_FLAGS = `${XLA_FLAGS} ${process.env.XLA_FLAGS ?? ''}`;
  const find = (pattern: string): string[] => globSync(pattern, { cwd: folder }).map((path) => join(folder, path));
  const [plugin] = find(PLUGIN_FILE);
  const libraries = LOADED_FIRST.flatMap((name) => find(`nvidia/*/lib/lib${name}.so.*`));
  for (const path of [...libraries, plugin]) loadPermanently(path);
  return new Plugin(plugin);
}
