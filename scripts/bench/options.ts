import type { Command } from 'commander';
import { wholeNumber } from '../../src/commands/options.ts';
import type { CaseOptions } from './cases.ts';
import type { Case } from './job.ts';

export type DataOptions = Omit<CaseOptions, 'device' | 'scratch'>;

export interface RaceOptions {
  python: string;
  only?: string[];
  padding?: string[];
}

export function withDataOptions(command: Command): Command {
  return command
    .requiredOption('--fewrel-train <file>')
    .requiredOption('--fewrel-validation <file>')
    .requiredOption('--relations <file>', "FewRel's pid2name.json")
    .requiredOption('--rows <file>', "labelled text in HumSet's shape")
    .option('--rounds <n>', 'timed steps or runs for each side', wholeNumber(1), 5);
}

export function withRaceOptions(command: Command): Command {
  return command
    .option('--python <program>', 'one that has scripts/requirements.txt', 'python3')
    .option('--only <case...>', 'run these cases')
    .option('--padding <name...>', 'run these peers: fixed, longest, sorted');
}

/** `others` are names that `--only` takes as well. */
export function chosenCases(cases: Record<string, Case>, command: Command, others: string[] = []): Case[] {
  const timed = Object.keys(cases).filter((name) => Object.keys(cases[name].targets).length > 0);
  const { only = timed, padding } = command.opts<RaceOptions>();
  const known = [...Object.keys(cases), ...others];
  if (!only.every((name) => known.includes(name))) command.error(`--only takes: ${known.join(', ')}`);
  return only
    .filter((name) => name in cases)
    .map((name) => {
      const wanted = Object.entries(cases[name].targets).filter(([each]) => padding?.includes(each) ?? true);
      return { ...cases[name], targets: Object.fromEntries(wanted) };
    });
}
