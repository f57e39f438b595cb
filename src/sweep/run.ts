import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { pathToFileURL } from 'node:url';
import { range } from '../collections.ts';
import type { TaskName } from '../config/packaged.ts';
import { type DeviceChoice, deviceArguments } from '../engine/device-choice.ts';
import { nvidiaGpus } from '../engine/nvidia.ts';
import { packageRoot } from '../paths.ts';
import { notice } from '../progress.ts';
import { Interruption } from '../training/interruption.ts';
import { prepareJob } from './folder.ts';
import type { Job } from './members.ts';

const FOLLOW_PARENT = pathToFileURL(join(packageRoot, 'dist/sweep/follow-parent.js')).href;

export interface SweepSettings {
  task: TaskName;
  out: string;
  device: DeviceChoice;
  /** How many processes run at once. */
  jobs: number;
}

/**
 * Runs each job in a process of its own, and gives those that failed. A finished job is run too: that is quick, and
 * detects a change in its config or data. Any adapters that are not among `jobs` must already be trained.
 */
export async function runJobs(jobs: Job[], settings: SweepSettings, stop?: AbortSignal): Promise<Job[]> {
  using interruption = new Interruption();
  const signal = AbortSignal.any(stop ? [interruption.signal, stop] : [interruption.signal]);
  const waiting = [...jobs];
  const outcomes = new Map<Job, Promise<boolean>>();
  const running = new Set<Job>();

  async function attempt(job: Job, gpu: string | undefined): Promise<boolean> {
    if (job.adapters && (await outcomes.get(job.adapters)) === false) {
      if (!signal.aborted) notice(`[${job.name}] FAILED, as its adapters did.`);
      return false;
    }
    return !signal.aborted && runProcess(job, settings, gpu, signal);
  }

  async function work(gpu: string | undefined): Promise<void> {
    while (waiting.length > 0 && !signal.aborted) {
      // Prefer a job that does not have to wait for its adapters.
      const ready = waiting.findIndex(({ adapters }) => !adapters || !running.has(adapters));
      const [job] = waiting.splice(Math.max(ready, 0), 1);
      running.add(job);
      outcomes.set(job, attempt(job, gpu));
      await outcomes.get(job);
      running.delete(job);
    }
  }

  const gpus = process.env.CUDA_VISIBLE_DEVICES?.split(',') ?? nvidiaGpus();
  await Promise.all(range(Math.min(settings.jobs, jobs.length)).map((worker) => work(gpus[worker % gpus.length])));
  signal.throwIfAborted();
  const succeeded = await Promise.all(jobs.map((job) => outcomes.get(job)));
  return jobs.filter((_, index) => !succeeded[index]);
}

async function runProcess(
  job: Job,
  { task, out, device }: SweepSettings,
  gpu: string | undefined,
  signal: AbortSignal,
): Promise<boolean> {
  const program = join(packageRoot, 'bin', `${task}.js`);
  const args = [...prepareJob(out, job), ...deviceArguments(device), '--json'];
  const env = { ...process.env, CUDA_VISIBLE_DEVICES: gpu };
  const child = fork(program, args, {
    env,
    execArgv: ['--import', FOLLOW_PARENT],
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  createInterface(child.stderr as Readable).on('line', (line) => notice(`[${job.name}] ${line}`));
  const stop = (): boolean => child.kill('SIGINT');
  signal.addEventListener('abort', stop);
  const [code, killedBy] = await once(child, 'close');
  signal.removeEventListener('abort', stop);
  if (code !== 0 && !signal.aborted) notice(`[${job.name}] FAILED, with ${killedBy ?? `exit code ${code}`}.`);
  return code === 0;
}
