import { cpSync, existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { writeFileSync } from 'atomically';
import { stringify } from 'yaml';
import type { Member } from '../config/grid.ts';
import type { TaskName } from '../config/packaged.ts';
import { UserError } from '../errors.ts';
import type { ExperimentMetrics } from '../experiments/humset/summary.ts';
import { namesInOutput, writeJson } from '../files.ts';
import { lockIfFree } from '../lock.ts';
import { RECIPES } from '../models/adapters/recipes.ts';
import { type Metrics, readMetrics } from '../training/run-folder.ts';
import type { Job } from './members.ts';

export const SWEEP_FILE = 'sweep.json';
const CONFIGS = 'configs';

/** The content of sweep.json. */
export interface SweepIndex {
  task: TaskName;
  members: Omit<Member, 'config'>[];
}

/** A folder of run folders, which this process has to itself. */
export function claimSweepFolder(out: string, task: TaskName, members: Member[]): Disposable {
  const names = namesInOutput(out).filter((name) => name !== '.lock' && !name.startsWith(`${SWEEP_FILE}.tmp-`));
  if (names.length > 0 && !names.includes(SWEEP_FILE)) {
    throw new UserError(`${out} is not empty, and is not a sweep's folder. Choose another folder with --out.`);
  }
  mkdirSync(out, { recursive: true });
  const lock = lockIfFree(join(out, '.lock'));
  if (!lock)
    throw new UserError(`Another sweep is running in ${out}. Wait for it, or choose another folder with --out.`);
  const index: SweepIndex = { task, members: members.map(({ config, ...member }) => member) };
  writeJson(join(out, SWEEP_FILE), index);
  return lock;
}

export function readStatus(out: string, { name, heads }: Pick<Job, 'name' | 'heads'>): Metrics['status'] | 'new' {
  const metrics = readMetrics<ExperimentMetrics>(join(out, name));
  // A fusion's folder begins as a copy of its adapters'.
  const recipe = metrics?.model && RECIPES[metrics.model];
  const isOtherModel = heads && !(recipe?.settings === 'fusion' && recipe.heads === heads);
  return !metrics || isOtherModel ? 'new' : metrics.status;
}

/** Writes what a job starts from, and gives the arguments that run it. */
export function prepareJob(out: string, { name, config, heads, adapters }: Job): string[] {
  const [folder, configFile] = [join(out, name), join(out, CONFIGS, `${name}.yaml`)];
  writeFileSync(configFile, stringify(config, { aliasDuplicateObjects: false }));
  if (adapters && !existsSync(folder)) {
    const copy = `${folder}.partial`;
    rmSync(copy, { recursive: true, force: true });
    cpSync(join(out, adapters.name), copy, { recursive: true });
    renameSync(copy, folder);
  }
  return [...(heads ? ['fuse', '--heads', heads] : ['train']), `--config=${configFile}`, `--out=${folder}`];
}
