import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { TaskName } from '../config/packaged.ts';
import { UserError } from '../errors.ts';
import type { ExperimentMetrics } from '../experiments/humset/summary.ts';
import { readJson } from '../files.ts';
import { notice } from '../progress.ts';
import { readStatus, SWEEP_FILE, type SweepIndex } from '../sweep/folder.ts';
import { type Metrics, requireMetrics } from '../training/run-folder.ts';
import { warnIfUnimproved } from '../training/unimproved.ts';

/** These axes of a sweep make repeats and columns. All others make rows. */
const NOT_VARIANTS = ['seed', 'episodes.ways', 'episodes.shots'];

/** A finished model. */
export interface Trial<Content extends Metrics = Metrics> {
  folder: string;
  metrics: Content;
  /** Its value on each axis that makes rows. */
  variant: string[];
}

/** The finished models of a run, a HumSet experiment or a sweep. */
export function findTrials<Content extends Metrics>(task: TaskName, folder: string): Trial<Content>[] {
  const trials = existsSync(join(folder, SWEEP_FILE)) ? readMembers(task, folder) : readModels(task, folder);
  for (const run of trials.flatMap(listRunFolders)) warnIfUnimproved(run);
  if (trials.length > 0) return trials as Trial<Content>[];
  throw new UserError(`Nothing in ${folder} has finished. Run its training command again.`);
}

/** A tagger may be several trainings, each with a run folder. */
function listRunFolders({ folder, metrics }: Trial): string[] {
  const { model = 'adapters', models } = metrics as ExperimentMetrics;
  return models?.[model]?.folders.map((stage) => join(folder, stage)) ?? [folder];
}

function readMembers(task: TaskName, sweep: string): Trial[] {
  const index = readJson<SweepIndex>(join(sweep, SWEEP_FILE));
  if (index.task !== task) throw new UserError(`${sweep} is a ${index.task} sweep. Use the ${index.task} program.`);
  const trials = index.members.flatMap((member): Trial[] => {
    const folder = join(sweep, member.name);
    const axes = Object.entries(member.coordinates).filter(([axis]) => !NOT_VARIANTS.includes(axis));
    if (readStatus(sweep, member) !== 'finished') return [];
    return [{ folder, metrics: requireMetrics(folder, task), variant: axes.map(([, value]) => value) }];
  });
  const missing = index.members.length - trials.length;
  if (missing > 0) notice(`${missing} of ${index.members.length} members have not finished, and are left out.`);
  return trials;
}

function readModels(task: TaskName, folder: string): Trial[] {
  const metrics = requireMetrics<ExperimentMetrics>(folder, task);
  if (task === 'raps') return metrics.status === 'finished' ? [{ folder, metrics, variant: [] }] : [];
  if (!metrics.models) throw new UserError(`${folder} is one stage of an experiment. Give the experiment's folder.`);
  return Object.keys(metrics.models).map((model) => ({ folder, metrics: { ...metrics, model }, variant: [model] }));
}

export function nameOf(variant: string[]): string {
  return variant.join(', ') || 'this run';
}

export function storedConfig<Config>(run: string): Config {
  return parse(readFileSync(join(run, 'config.yaml'), 'utf8'));
}
