import { join } from 'node:path';
import { Command } from 'commander';
import type { TaskName } from '../config/packaged.ts';
import type { ExperimentMetrics } from '../experiments/humset/summary.ts';
import type { RapsMetrics } from '../experiments/raps/train.ts';
import { notice } from '../progress.ts';
import { print, shellPath } from './output.ts';

interface Options {
  out?: string;
  control?: string;
}

export function reportCommand(task: TaskName): Command {
  return new Command('report')
    .description('print the scores of a run or a sweep, and write its tables, its figures and a page of them')
    .argument('<dir>', 'the folder of a run or a sweep')
    .option('--out <dir>', 'where to write (default: DIR/report)')
    .option('--control <name>', 'the variant that the others are compared with (default: the first)')
    .action((folder: string, options: Options) => report(task, folder, options));
}

async function report(
  task: TaskName,
  folder: string,
  { out = join(folder, 'report'), control }: Options,
): Promise<void> {
  const { findTrials } = await import('../report/scored-runs.ts');
  const content =
    task === 'raps'
      ? (await import('../report/raps-report.ts')).rapsReport(findTrials<RapsMetrics>(task, folder), control)
      : (await import('../report/humset-report.ts')).humsetReport(findTrials<ExperimentMetrics>(task, folder), control);

  const { writeReport } = await import('../report/write.ts');
  const { asNotedText } = await import('../report/table-formats.ts');
  const page = await writeReport(content, out);
  const tables = content.isOneModel && content.opening ? [content.opening] : content.comparisons;
  await print(tables.map(asNotedText).join('\n\n'));
  notice(`\nOpen ${shellPath(page)}. Its tables and figures are beside it.`);
}
