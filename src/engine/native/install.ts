import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ExplainedError, messageOf } from '../../errors.ts';
import { lockWhenFree } from '../../lock.ts';
import { notice } from '../../progress.ts';
import { compileBinding, fetchPackages } from './binding.ts';
import { TFJS_NODE_FOLDER } from './load.ts';
import { cpuTarget, cudaTarget, hasNvidiaGpu, type Target, TENSORFLOW_VERSION } from './target.ts';
import { fetchLibraries } from './wheels.ts';
import { checkPrerequisites, run, type Workshop } from './workshop.ts';

export { hasNvidiaGpu, TENSORFLOW_VERSION };

/** Gives the folder of the native backend, building it first if the cache has none. */
export async function installNative(): Promise<string> {
  const target = chooseTarget();
  if (existsSync(target.folder)) return target.folder;
  checkPrerequisites();
  try {
    await installOnce(target);
  } catch (error) {
    if (error instanceof ExplainedError) throw error;
    throw new ExplainedError(
      `The native backend could not be set up (${messageOf(error)}); ` +
        `check that ${dirname(target.folder)} is writable and has room, then run \`raps setup\` again.`,
    );
  }
  return target.folder;
}

/** A CUDA build also runs on the CPU, so once there is one, the slow question to nvidia-smi is skipped. */
function chooseTarget(): Target {
  const cuda = cudaTarget();
  return cuda && (existsSync(cuda.folder) || hasNvidiaGpu()) ? cuda : cpuTarget();
}

/** The target's folder appears in one rename, complete and checked, or not at all. */
async function installOnce(target: Target): Promise<void> {
  const home = dirname(target.folder);
  await mkdir(home, { recursive: true });
  using _lock = await lockWhenFree(join(home, 'setup.lock'), () => notice('Waiting for another set-up to finish'));
  if (existsSync(target.folder)) return;

  const staging = join(home, 'staging');
  await remove(staging);
  try {
    const workshop = await openWorkshop(staging, join(home, 'setup.log'));
    await build(workshop, target);
    await rename(workshop.folder, target.folder);
  } finally {
    await remove(staging);
  }
}

/** Each attempt gets new names, since the children of a killed one may still be writing. */
async function openWorkshop(staging: string, log: string): Promise<Workshop> {
  await mkdir(staging, { recursive: true });
  const scratch = await mkdtemp(join(staging, 'attempt-'));
  const folder = join(scratch, 'build');
  await mkdir(folder);
  await writeFile(log, '');
  return { folder, scratch, log };
}

async function build(workshop: Workshop, target: Target): Promise<void> {
  const size = target.cuda
    ? 'with CUDA 12 (about 3 GB to download, 5 GB on disk)'
    : '(0.4 GB to download, 1.2 GB on disk)';
  notice(`Setting up TensorFlow ${TENSORFLOW_VERSION} ${size}, once, in ${target.folder}`);
  await fetchLibraries(workshop, target);
  await fetchPackages(workshop);
  await compileBinding(workshop);
  notice('  checking that it loads');
  await run(
    workshop,
    [process.execPath, '--eval', `require('./${TFJS_NODE_FOLDER}')`],
    'TensorFlow does not load on this machine',
  );
}

function remove(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true, maxRetries: 5 });
}
