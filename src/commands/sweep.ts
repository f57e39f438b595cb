import { join } from 'node:path';
import { Command } from 'commander';
import type { TaskName } from '../config/packaged.ts';
import { ExplainedError } from '../errors.ts';
import { runFolderOf, type TrainingOptions, wholeNumber, withTrainingOptions } from './options.ts';
import { print, printJson } from './output.ts';

interface Options extends TrainingOptions {
  jobs: number;
  dryRun?: boolean;
}

export function sweepCommand(task: TaskName): Command {
  return withTrainingOptions(
    new Command('sweep')
      .description('train every member of a grid of configs, or resume doing so')
      .requiredOption('--config <file>', 'a sweep file, or the name of a packaged sweep'),
  )
    .option('--jobs <n>', 'members that train at once, spread over the GPUs', wholeNumber(1), 1)
    .option('--dry-run', 'check every config and list the members, and train nothing')
    .action((options: Options) => sweep(task, options));
}

async function sweep(task: TaskName, options: Options): Promise<void> {
  const { loadSweep } = await import('../config/sweep.ts');
  const members = loadSweep(task, options.config, options.set);
  const out = runFolderOf(task, options);

  const { planJobs } = await import('../experiments/sweep/plan.ts');
  const { claimSweepFolder, statusOf } = await import('../experiments/sweep/folder.ts');
  const { runJobs } = await import('../experiments/sweep/run.ts');
  const { headlineOf } = await import('../report/headline.ts');
  const { requireMetrics } = await import('../training/run-folder.ts');
  const jobs = planJobs(members);
  using _claim = options.dryRun ? undefined : claimSweepFolder(out, task, members);
  const failed = options.dryRun ? [] : await runJobs(jobs, { ...options, task, out });

  const rows = jobs.map((job) => {
    const status = failed.includes(job) ? 'failed' : statusOf(out, job);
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
