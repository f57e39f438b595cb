import { createWriteStream } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { openPromise as openZip } from 'yauzl';
import { notice } from '../../progress.ts';
import { type Target, TENSORFLOW_VERSION } from './target.ts';
import { PYTHON, run, type Workshop } from './workshop.ts';

// The wheels only carry the libraries: no Python code in them is unpacked or run.
const TENSORFLOW_FILES = [
  /^tensorflow\/libtensorflow_(cc|framework)\.(so\.2|2\.dylib)$/,
  /^tensorflow\/include\/(tensorflow|xla\/tsl)\/c\/.+\.h$/,
  /^tensorflow\/include\/(tensorflow\/core|tsl)\/platform\/ctstring\w*\.h$/,
];
const CUDA_FILES = [/^nvidia\/\w+\/lib\/[^/]+\.so[.\d]*$/, /^nvidia\/cuda_nvcc\/(bin|nvvm)\/.*[^/]$/];

/** CUDA 12.8: the `and-cuda` extra of the TensorFlow wheel, less cuRAND and NCCL, which are not on its RUNPATH. */
const CUDA_WHEELS = [
  'nvidia-cublas-cu12==12.8.4.1',
  'nvidia-cuda-cupti-cu12==12.8.90',
  'nvidia-cuda-nvcc-cu12==12.8.93',
  'nvidia-cuda-nvrtc-cu12==12.8.93',
  'nvidia-cuda-runtime-cu12==12.8.90',
  'nvidia-cudnn-cu12==9.10.2.21',
  'nvidia-cufft-cu12==11.3.3.83',
  'nvidia-cusolver-cu12==11.7.3.90',
  'nvidia-cusparse-cu12==12.5.8.93',
  'nvidia-nvjitlink-cu12==12.8.93',
];

/** Fills `tensorflow/` and, for CUDA, `nvidia/` beside it, which is where the libraries' RUNPATH looks. */
export async function fetchLibraries(workshop: Workshop, target: Target): Promise<void> {
  await fetchWheel(workshop, target, `${target.wheel}==${TENSORFLOW_VERSION}`, TENSORFLOW_FILES);
  if (!target.cuda) return;
  for (const requirement of CUDA_WHEELS) await fetchWheel(workshop, target, requirement, CUDA_FILES);
}

async function fetchWheel(workshop: Workshop, target: Target, requirement: string, wanted: RegExp[]): Promise<void> {
  notice(`  downloading ${requirement}`);
  const downloads = await mkdtemp(join(workshop.scratch, 'wheel-'));
  const pip = [PYTHON, '-m', 'pip', 'download', '--no-deps', '--no-cache-dir', '--no-input', '--retries=2'];
  // Naming a Python version and platform makes the choice of wheel independent of the user's Python.
  const tags = ['--only-binary=:all:', '--implementation=cp', '--python-version=3.12', '--abi=cp312'];
  const platforms = [target.platformTag, ...(target.cuda ? ['manylinux_2_27_x86_64'] : [])];
  await run(
    workshop,
    [...pip, ...tags, ...platforms.map((tag) => `--platform=${tag}`), '--dest', downloads, requirement],
    `pip could not download ${requirement}`,
  );
  const [wheel] = await readdir(downloads);
  notice(`  unpacking ${wheel}`);
  await unpack(join(downloads, wheel), wanted, workshop.folder);
  await rm(downloads, { recursive: true });
}

async function unpack(wheel: string, wanted: RegExp[], folder: string): Promise<void> {
  const zip = await openZip(wheel);
  for await (const entry of zip.eachEntry()) {
    if (!wanted.some((pattern) => pattern.test(entry.fileName))) continue;
    const path = join(folder, entry.fileName);
    await mkdir(dirname(path), { recursive: true });
    await pipeline(await zip.openReadStreamPromise(entry), createWriteStream(path, { mode: 0o755 }));
  }
}
