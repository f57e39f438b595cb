import { join } from 'node:path';
import { Command, Option } from 'commander';
import type { TaskName } from '../config/packaged.ts';
import { ExplainedError, UserError } from '../errors.ts';
import type { Job } from '../sweep/members.ts';
import { chooseRunFolder, collect, type TrainingOptions, wholeNumber, withTrainingOptions } from './options.ts';
import { print, printJson } from './output.ts';

interface Options extends TrainingOptions {
  launcher: 'local' | 'slurm';
  jobs?: number;
  sbatch?: string[];
  dryRun?: boolean;
}

export function sweepCommand(task: TaskName): Command {
  return withTrainingOptions(
    new Command('sweep')
      .description('train every member of a grid of configs, or resume doing so')
      .requiredOption('--config <file>', 'a sweep file, or the name of a packaged sweep'),
  )
    .option('--jobs <n>', 'members that train at once (default: 1 here, any number on Slurm)', wholeNumber(1))
    .addOption(new Option('--launcher <name>', 'where members run').choices(['local', 'slurm']).default('local'))
    .option('--sbatch <option>', 'pass this on to sbatch, as in --sbatch=--time=4:00:00; may be repeated', collect)
    .option('--dry-run', 'check every config and list the members, and train nothing')
    .action((options: Options) => sweep(task, options));
}

export function sweepJobCommand(): Command {
  return new Command('sweep-job').argument('<file>').action(async (file: string) => {
    const { runArrayElement } = await import('../sweep/slurm.ts');
    if (!(await runArrayElement(file))) process.exitCode = 1;
  });
}

async function sweep(task: TaskName, options: Options): Promise<void> {
  if (options.sbatch && options.launcher !== 'slurm') throw new UserError('--sbatch needs --launcher slurm.');
  const { loadSweep } = await import('../config/grid.ts');
  const members = loadSweep(task, options.config, options.set);
  const out = chooseRunFolder(task, options);

  const { planJobs } = await import('../sweep/members.ts');
  const { claimSweepFolder, readStatus } = await import('../sweep/folder.ts');
  const { headlineOf } = await import('../report/headline.ts');
  const { requireMetrics } = await import('../training/run-folder.ts');
  const jobs = planJobs(members);
  using _claim = options.dryRun ? undefined : claimSweepFolder(out, task, members);
  const failed = options.dryRun ? [] : await launch(jobs, task, out, options);

  const rows = jobs.map((job) => {
    const status = failed.includes(job) ? 'failed' : readStatus(out, job);
    const metrics = status === 'finished' ? requireMetrics(join(out, job.name), task) : undefined;
    return { name: job.name, coordinates: job.coordinates, status, metrics };
  });
  const width = Math.max(...rows.map(({ name }) => name.length));
  const lines = rows.map(
    ({ name, status, metrics }) => `${name.padEnd(width)}  ${metrics ? headlineOf(metrics) : status}`,
  );
  await (options.json ? printJson(rows) : print(lines.join('\n')));
  if (failed.length > 0) {
    throw new ExplainedError(
      `${failed.length} of ${jobs.length} members failed. Mend the cause above, and run the same command again.`,
    );
  }
}

/** Gives the jobs that have failed so far. */
async function launch(jobs: Job[], task: TaskName, out: string, options: Options): Promise<Job[]> {
  const { runJobs } = await import('../sweep/run.ts');
  const { submitSweep } = await import('../sweep/slurm.ts');
  if (options.launcher === 'slurm') return submitSweep(jobs, { ...options, task, out });
  return runJobs(jobs, { ...options, task, out, jobs: options.jobs ?? 1 });
}
