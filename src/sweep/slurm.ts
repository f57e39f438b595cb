// Submits a sweep as job arrays. Each element runs one job through the hidden `sweep-job` command.
import { spawnSync } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { quote } from 'shlex';
import { groupsWithin } from '../collections.ts';
import { spellOut } from '../engine/device-choice.ts';
import { ExplainedError, UserError } from '../errors.ts';
import { readJson, writeJson } from '../files.ts';
import { packageRoot } from '../paths.ts';
import { notice } from '../progress.ts';
import { Interrupted } from '../training/interruption.ts';
import { readStatus } from './folder.ts';
import type { Job } from './members.ts';
import { chooseResources, SINFO_OPTIONS } from './resources.ts';
import { runJobs, type SweepSettings } from './run.ts';

/** Slurm's default MaxArraySize is 1001. */
const ARRAY_SIZE = 1000;
/** Sent shortly before the time limit. SIGUSR1 would start Node's debugger. */
const OUT_OF_TIME = 'USR2';

export interface SlurmSettings extends Omit<SweepSettings, 'jobs'> {
  /** The most elements of an array that run at once. */
  jobs?: number;
  /** More options for sbatch. */
  sbatch?: string[];
}

/** What an array's elements read. */
interface ArrayFile extends Omit<SweepSettings, 'jobs'> {
  members: Job[];
}

/** Finished jobs are checked here instead of taking a place in the queue. Gives those that failed the check. */
export async function submitSweep(jobs: Job[], settings: SlurmSettings): Promise<Job[]> {
  checkNotQueued(settings.out);
  const finished = jobs.filter((job) => readStatus(settings.out, job) === 'finished');
  const failed = await runJobs(finished, { ...settings, device: 'auto', jobs: 1 });
  const waiting = jobs.filter((job) => !finished.includes(job));
  const blocked = waiting.filter(({ adapters }) => adapters && failed.includes(adapters));
  submitJobs(
    waiting.filter((job) => !blocked.includes(job)),
    settings,
  );
  return [...failed, ...blocked];
}

function checkNotQueued(out: string): void {
  const name = `--name=${makeJobName(out)}`;
  if (slurm('squeue', ['--noheader', '--me', name]) === '') return;
  throw new UserError(`Slurm still has jobs of ${out}. Wait for them, or cancel them with: scancel ${name}`);
}

/** Fusions wait for the element that trains their adapters, unless those are finished and so not among `jobs`. */
function submitJobs(jobs: Job[], { sbatch = [], ...rest }: SlurmSettings): void {
  if (jobs.length === 0) return;
  const resources = chooseResources(spellOut(rest.device).name, sbatch, slurm('sinfo', SINFO_OPTIONS));
  if (resources.length > 0)
    notice(`Each member asks for ${resources.join(' ')}. Use --sbatch to ask for other amounts.`);
  const settings = { ...rest, sbatch: [...resources, ...sbatch] };
  const ids = new Map<Job, string>();
  const findPrerequisite = ({ adapters }: Job): Job | undefined =>
    adapters && jobs.includes(adapters) ? adapters : undefined;
  for (const need of new Set([undefined, ...jobs.map(findPrerequisite)])) {
    const alike = jobs.filter((job) => findPrerequisite(job) === need);
    for (const members of groupsWithin(alike, ARRAY_SIZE, () => 1)) {
      const id = submitArray(members, need && ids.get(need), settings);
      for (const [index, job] of members.entries()) {
        ids.set(job, `${id}_${index}`);
        notice(`[${job.name}] is job ${ids.get(job)}.`);
      }
    }
  }
  notice(`Their logs go to ${join(settings.out, 'slurm')}.`);
}

function submitArray(members: Job[], after: string | undefined, settings: SlurmSettings): string {
  const { task, device, jobs: atOnce, sbatch = [] } = settings;
  const out = realpathSync(settings.out);
  const logs = join(out, 'slurm');
  const file = join(logs, `array-${randomUUID()}.json`);
  writeJson(file, { task, out, device, members } satisfies ArrayFile);
  const options = [
    '--parsable',
    `--array=0-${members.length - 1}${atOnce ? `%${atOnce}` : ''}`,
    `--output=${join(logs.replaceAll('%', '%%'), '%A_%a.log')}`,
    '--open-mode=append',
    '--requeue',
    `--signal=B:${OUT_OF_TIME}@120`,
    ...(after ? [`--dependency=afterok:${after}`, '--kill-on-invalid-dep=yes'] : []),
    ...sbatch,
    `--job-name=${makeJobName(out)}`,
  ];
  const command = [process.execPath, join(packageRoot, 'bin', `${task}.js`), 'sweep-job', file].map(quote);
  // With several clusters the answer is ID;CLUSTER.
  return slurm('sbatch', options, `#!/bin/sh\nexec ${command.join(' ')}\n`).split(';')[0];
}

/** Gives whether the job succeeded. Near the time limit it stops the training, which saves, and is then requeued. */
export async function runArrayElement(file: string): Promise<boolean> {
  const { SLURM_JOB_ID, SLURM_ARRAY_JOB_ID, SLURM_ARRAY_TASK_ID } = process.env;
  if (!SLURM_JOB_ID) throw new UserError('Only Slurm runs this command. Use sweep --launcher slurm.');
  const outOfTime = new AbortController();
  process.on(`SIG${OUT_OF_TIME}`, () => {
    notice('The time limit is near: saving, then asking to be requeued.');
    outOfTime.abort(new Interrupted());
  });
  const { members, ...settings } = readJson<ArrayFile>(file);
  try {
    const failed = await runJobs([members[Number(SLURM_ARRAY_TASK_ID)]], { ...settings, jobs: 1 }, outOfTime.signal);
    return failed.length === 0;
  } catch (error) {
    if (!outOfTime.signal.aborted || error !== outOfTime.signal.reason) throw error;
    // Requeueing kills a job within KillWait, 30 s by default, which is why it comes after the save.
    // The last element's own id is the whole array's, so it must be named in full.
    slurm('scontrol', ['requeue', `${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}`]);
    // Slurm notes the requeue in the log only if the job is still running when its signal arrives.
    await setTimeout(5000);
    return false;
  }
}

function makeJobName(out: string): string {
  return `sweep-${createHash('sha256').update(realpathSync(out)).digest('hex').slice(0, 8)}`;
}

function slurm(program: string, args: string[], input?: string): string {
  const { error, status, stdout, stderr } = spawnSync(program, args, { input, encoding: 'utf8' });
  if (error && !stderr)
    throw new UserError(`${program} does not run: ${error.message}. Use --launcher slurm on a login node.`);
  if (status !== 0) throw new ExplainedError(`${program} failed: ${stderr.trim()}`);
  return stdout.trim();
}
