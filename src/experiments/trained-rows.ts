// Which rows a model has trained on, so that neither it nor any model that starts from it is ever scored on them.
import { hash } from 'node:crypto';
import { existsSync, globSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { writeFileSync } from 'atomically';
import { parse } from 'yaml';
import type { EncoderConfig, TrainingConfig } from '../config/common.ts';
import { fetchDataFile } from '../data/datasets.ts';
import { setting } from '../data/messages.ts';
import { ExplainedError, UserError } from '../errors.ts';
import { hashFile, isFile } from '../files.ts';
import { notice } from '../progress.ts';
import { findFolder } from '../training/atomic-folder.ts';
import { readMetrics } from '../training/run-folder.ts';

const RECORD_FILE = 'trained-rows.txt';
export const INCLUDE_TRAINED = 'To see how well it fits them, add --include-trained.';

/** The fingerprints of rows. They tell whether a row was trained on, and do not give its text. */
export type TrainedRows = Set<string>;

/** What both programs' configs say of where a model's weights come from. */
interface Lineage {
  encoder: EncoderConfig;
  init_from?: string;
  adapters?: { from: string[] };
  data: { train?: string };
}

/** How to find the rows of a run from version 0.1.0, which kept no record of them. */
export interface Recovery<Config> {
  /** The training file of the run at hand, which may be the same. */
  train?: string;
  /** `data.trained_on`. */
  files?: string[];
  /** The rows of a file that the run trained on. Without the run, all of them. */
  readRows(path: string, run?: { folder: string; config: Config }): Promise<string[]>;
}

/** A run's rows are neither recorded nor to be found. */
class UnknownRows extends UserError {}

export function fingerprint(key: string): string {
  return hash('sha256', key).slice(0, 16);
}

export function writeTrainedRows(folder: string, rows: TrainedRows): void {
  writeFileSync(join(folder, RECORD_FILE), [...rows].sort().join('\n'));
}

export function takesSteps({ steps, epochs }: TrainingConfig): boolean {
  return steps !== 0 && epochs !== 0;
}

/** The folders that a config takes trained weights from. */
export function listStartingFolders({ init_from, adapters, encoder }: Lineage): string[] {
  const saved = [encoder.model, dirname(encoder.weights ?? '')].filter((folder) => basename(folder) === 'best');
  return [...(init_from ? [init_from] : []), ...(adapters?.from ?? []), ...saved.map(dirname)];
}

/** Whether a folder holds a run from version 0.1.0, whose identity does not say which rows it is scored on. */
export function isEarlierRun(folder: string | undefined): folder is string {
  const metrics = folder === undefined ? undefined : readMetrics(folder);
  return metrics !== undefined && !('scored' in metrics.identity);
}

export function readRunConfig<Config>(folder: string): Config {
  return parse(readFileSync(join(folder, 'config.yaml'), 'utf8'));
}

/** The rows that the models in `folders` have trained on, and those of every run that they started from. */
export async function readTrainedRows<Config extends Lineage>(
  folders: string[],
  recovery: Recovery<Config>,
): Promise<TrainedRows> {
  const rows: TrainedRows = new Set();
  const pending = new Set(folders.flatMap(listModelFolders));
  const recovered = new Set<string>();
  for (const folder of pending) {
    const record = join(folder, RECORD_FILE);
    if (existsSync(record)) {
      for (const row of readFileSync(record, 'utf8').match(/\w+/g) ?? []) rows.add(row);
      continue;
    }
    const config = readRunConfig<Config>(folder);
    // The stages of one experiment read the same rows.
    const inputs = JSON.stringify([readMetrics(folder)?.data, config.data, listStartingFolders(config)]);
    if (recovered.has(inputs)) continue;
    recovered.add(inputs);
    for (const row of await recoverRows(folder, config, recovery)) rows.add(row);
    for (const start of listStartingFolders(config)) {
      if (!existsSync(start) && !recovery.files) throw askForFiles(folder, `${start}, which it started from, is gone`);
      for (const model of listModelFolders(start)) pending.add(model);
    }
  }
  for (const path of recovery.files ?? []) {
    const digest = await hashFile(path);
    // A file that is a run's own has been read already, with its split.
    const isOwn = [...pending].some((folder) => readMetrics(folder)?.data.train === digest);
    if (!isOwn) for (const row of await recovery.readRows(path)) rows.add(row);
  }
  return rows;
}

/** For `eval`, which must still open a run whose rows cannot be found. */
export async function readRowsOfSavedModel<Config extends Lineage>(
  folders: string[],
  recovery: Recovery<Config>,
): Promise<TrainedRows> {
  try {
    return await readTrainedRows(folders, recovery);
  } catch (error) {
    if (!(error instanceof UnknownRows)) throw error;
    notice(`Warning: these scores may be too high. ${error.message}`);
    return new Set();
  }
}

/** A run, or the stages of an experiment. */
function listModelFolders(folder: string): string[] {
  const stages = globSync(['*/metrics.json', '*/*/metrics.json'], { cwd: folder }).map((file) =>
    join(folder, dirname(file)),
  );
  const hasModel = (each: string): boolean =>
    existsSync(join(each, RECORD_FILE)) ||
    (readMetrics(each) !== undefined && findFolder(join(each, 'best')) !== undefined);
  return [folder, ...stages.sort()].filter(hasModel);
}

async function recoverRows<Config extends Lineage>(
  folder: string,
  config: Config,
  { train, files, readRows }: Recovery<Config>,
): Promise<string[]> {
  const wanted = readMetrics(folder)?.data.train;
  for (const reference of [train ?? [], files ?? [], config.data.train ?? []].flat()) {
    const path = await fetchDataFile(reference).catch((error) => {
      if (!(error instanceof ExplainedError)) throw error;
    });
    if (path && isFile(path) && (await hashFile(path)) === wanted) return readRows(path, { folder, config });
  }
  if (files) return [];
  throw askForFiles(folder, `its training file, ${config.data.train}, has changed or is gone`);
}

function askForFiles(folder: string, cause: string): UnknownRows {
  return new UnknownRows(
    `Version 0.1.0 did not record which rows ${folder} was trained on, and ${cause}. So that they are not scored, ` +
      `name a file that has them: ${setting('trained_on', ['OLD.csv'])}. If none of them is among the present rows, give [].`,
  );
}
