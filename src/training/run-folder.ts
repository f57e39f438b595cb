import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { writeFileSync } from 'atomically';
import { stringify } from 'yaml';
import { TRAINING_DEFAULTS } from '../config/common.ts';
import { isSettings } from '../config/overrides.ts';
import type { TaskName } from '../config/packaged.ts';
import { rapsModelSchema } from '../config/raps.ts';
import type { Runtime } from '../engine/devices.ts';
import { UserError } from '../errors.ts';
import { namesInOutput, readJson, writeJson } from '../files.ts';
import type { EncoderReference } from '../formats/encoder-reference.ts';
import { lockIfFree } from '../lock.ts';
import { packageVersion } from '../paths.ts';
import { Interrupted } from './interruption.ts';

export const RUN_FORMAT = 1;
const LOCK_FILE = '.lock';
const METRICS_FILE = 'metrics.json';

/** What is known of a run before it starts. */
export interface RunPlan {
  task: TaskName;
  encoder: EncoderReference;
  /** The hash of each data file, by its key in the config. */
  data: Record<string, string>;
  /** All that the result depends on, with hashes in place of paths. A folder serves one identity only. */
  identity: Record<string, unknown>;
}

/** The content of metrics.json. */
export interface Metrics<Results = unknown> extends RunPlan {
  format: number;
  status: 'running' | 'interrupted' | 'failed' | 'finished';
  versions: Record<string, string>;
  runtime?: Omit<Runtime, 'versions'>;
  /** The steps taken, and the step whose weights were kept. */
  steps?: number;
  best_step?: number;
  timing?: { seconds_per_step: number | null; peak_memory_bytes: number; peak_gpu_memory_bytes?: number };
  results?: Results;
}

export function readMetrics<Content extends Metrics = Metrics>(folder: string): Content | undefined {
  const path = join(folder, METRICS_FILE);
  if (!existsSync(path)) return undefined;
  const metrics = readJson<Content>(path);
  if (metrics?.format === RUN_FORMAT) return { ...metrics, identity: fillInDefaults(metrics.identity) };
  throw new UserError(
    `${path} is not in run format ${RUN_FORMAT}. Choose another folder or, if a later release wrote it, upgrade.`,
  );
}

/** An identity may leave out keys that have defaults. Spelling one out does not make it another run. */
function fillInDefaults(identity: RunPlan['identity']): RunPlan['identity'] {
  const filled = { ...identity };
  const { task, model, training, fuses } = filled;
  if (task === 'raps') filled.model = { ...rapsModelSchema.parse({}), ...(model as object) };
  if (training) filled.training = { epoch_decay: TRAINING_DEFAULTS.epoch_decay, ...training };
  if (fuses) filled.fuses = Object.fromEntries(Object.entries(fuses).map(([name, own]) => [name, fillInDefaults(own)]));
  return filled;
}

/** The metrics of a run that the user has named. */
export function requireMetrics<Content extends Metrics = Metrics>(folder: string, task: TaskName): Content {
  const metrics = readMetrics<Content>(folder);
  if (!metrics)
    throw new UserError(`${folder} is not a run folder: it has no ${METRICS_FILE}. Give the --out of a training.`);
  if (metrics.task !== task)
    throw new UserError(`${folder} is a ${metrics.task} run. Use the ${metrics.task} program.`);
  return metrics;
}

/** Refuses a folder that holds anything but this run. */
export function checkFolderServes(folder: string, plan: RunPlan): void {
  const metrics = readMetrics(folder);
  const remedy = 'Choose another folder with --out, or delete this one.';
  if (metrics) {
    const difference = firstDifference(metrics.identity, JSON.parse(JSON.stringify(plan.identity)));
    if (difference) throw new UserError(`${folder} holds a different run: ${difference}. ${remedy}`);
  } else if (namesInOutput(folder).some((name) => name !== LOCK_FILE && !name.startsWith(`${METRICS_FILE}.tmp-`))) {
    throw new UserError(`${folder} is not empty, and is not a run folder. Choose another folder with --out.`);
  }
}

function firstDifference(stored: unknown, wanted: unknown, key: string[] = []): string | undefined {
  if (isDeepStrictEqual(stored, wanted)) return undefined;
  if (isSettings(stored) && isSettings(wanted)) {
    const names = Object.keys({ ...stored, ...wanted });
    return names.map((name) => firstDifference(stored[name], wanted[name], [...key, name])).find(Boolean);
  }
  if (key[0] === 'files' && stored && wanted) return `the content of data.${key[1]} has changed`;
  if (key[0] === 'scored') return 'it is scored on other rows, as its label columns or its starting model differ';
  const show = (value: unknown): string => JSON.stringify(value) ?? 'not set';
  return `${key.join('.')} is ${show(stored)} there and ${show(wanted)} here`;
}

/** A run folder that this process has to itself. */
export class RunFolder<Content extends Metrics = Metrics> implements Disposable {
  metrics: Content;
  readonly path: string;
  private readonly plan: RunPlan;
  private readonly lock: Disposable;

  constructor(path: string, plan: RunPlan) {
    this.path = path;
    this.plan = plan;
    checkFolderServes(path, plan);
    mkdirSync(path, { recursive: true });
    const lock = lockIfFree(join(path, LOCK_FILE));
    if (!lock)
      throw new UserError(`Another process is training in ${path}. Wait for it, or choose another folder with --out.`);
    this.lock = lock;
    // Another process may have come and gone before the lock was taken.
    checkFolderServes(path, plan);
    this.metrics = readMetrics<Content>(path) ?? ({ format: RUN_FORMAT } as Content);
  }

  get finished(): boolean {
    return this.metrics.status === 'finished';
  }

  /** Claims the folder. Until then it stays empty, so that a mistake in the input leaves nothing to delete. */
  start(config: object, { versions, ...runtime }: Runtime): void {
    this.record({ ...this.plan, status: 'running', runtime, versions: { 'raps-humset': packageVersion, ...versions } });
    writeFileSync(join(this.path, 'config.yaml'), stringify(config, { aliasDuplicateObjects: false }));
  }

  /** If `work` fails in a folder that it has started, the status says so. */
  async attempt(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (this.metrics.status === 'running')
        this.record({ status: error instanceof Interrupted ? 'interrupted' : 'failed' });
      throw error;
    }
  }

  record(changes: Partial<Metrics> | Partial<Content>): void {
    this.metrics = { ...this.metrics, ...changes };
    writeJson(join(this.path, METRICS_FILE), this.metrics);
  }

  [Symbol.dispose](): void {
    this.lock[Symbol.dispose]();
  }
}
