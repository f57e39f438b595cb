import { Command } from 'commander';
import type { CheckReport } from '../experiments/check-report.ts';
import { clock } from '../progress.ts';
import { configOption, deviceOption, jsonOption, type ResultOptions, setOption, withFileOptions } from './options.ts';
import { print, printJson } from './output.ts';

export interface CheckOptions extends ResultOptions {
  config: string;
  set?: string[];
}

export function checkCommand(): Command {
  return withFileOptions(new Command('check'))
    .description('read the data and time a few steps, without writing a run')
    .addOption(configOption().makeOptionMandatory())
    .addOption(setOption())
    .addOption(deviceOption())
    .addOption(jsonOption());
}

/** `counted` names what the rows are grouped by, such as a label or a relation. */
export async function printCheck(report: CheckReport, counted: string, { json }: CheckOptions): Promise<void> {
  if (json) return printJson(report);
  const { asText } = await import('../report/table-formats.ts');
  const { splits, counts, warnings, estimate } = report;
  const figures = Object.values(splits);
  const rows = [
    ['all rows', ...figures.map(({ rows }) => `${rows}`)],
    ['truncated', ...figures.map(({ truncated }) => `${(100 * truncated).toFixed(1)}%`)],
    ...Object.entries(counts).map(([name, bySplit]) => [name, ...Object.values(bySplit).map(String)]),
  ];
  await print(asText(`Rows by ${counted} and split`, ['', ...Object.keys(splits)], rows));
  for (const warning of warnings) await print(`Warning: ${warning}`);
  const work = estimate.steps > 0 ? `${estimate.steps} steps with their validations` : 'Training';
  await print(
    `${work} will take about ${clock(estimate.seconds)} on ${estimate.device}, ` +
      `and ${(estimate.peak_memory_bytes / 1e9).toFixed(1)} GB of main memory.`,
  );
}
