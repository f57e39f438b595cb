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
    .option('--rounds <n>', 'timed steps for each side', wholeNumber(2), 5);
}

export function withRaceOptions(command: Command): Command {
  return command
    .option('--python <program>', 'one that has scripts/requirements.txt', 'python3')
    .option('--only <case...>', 'run these cases')
    .option('--padding <name...>', 'run these peers: fixed, longest, sorted');
}

export function chosenCases(cases: Record<string, Case>, command: Command): Case[] {
  const timed = Object.keys(cases).filter((name) => Object.keys(cases[name].targets).length > 0);
  const { only = timed, padding } = command.opts<RaceOptions>();
  if (!only.every((name) => name in cases)) command.error(`--only takes: ${Object.keys(cases).join(', ')}`);
  return only.map((name) => {
    const wanted = Object.entries(cases[name].targets).filter(([each]) => padding?.includes(each) ?? true);
    return { ...cases[name], targets: Object.fromEntries(wanted) };
  });
}
