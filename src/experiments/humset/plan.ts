import { globSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { HumsetConfig } from '../../config/humset.ts';
import type { LabelledFile } from '../../data/labelled-text.ts';
import { UserError } from '../../errors.ts';
import { type Category, checkCategoryNames } from '../../models/adapters/categories.ts';
import { type ModelName, RECIPES } from '../../models/adapters/recipes.ts';
import { checkFolderServes, type RunPlan, readMetrics } from '../../training/run-folder.ts';
import { fetchData, findEncoderFor, type StartingModel, startingModel, withMadeSplits } from '../inputs.ts';
import { chooseLearningRate, identifyEncoder, type Pretrained } from '../pretrained.ts';
import { resumeEarlierRun } from '../splitting.ts';
import { isEarlierRun, listStartingFolders, readRunConfig } from '../trained-rows.ts';
import { settleModel, suitsProbe } from './automatic-method.ts';
import { type DataPaths, type ExperimentRows, readExperimentRows } from './rows.ts';
import { readDescription } from './saved-tagger.ts';
import { checkAreCategories, type Stage, stagesFor } from './stages.ts';
import type { TaggingSettings } from './task.ts';
import { type ImportedAdapter, importAdapters } from './trained-adapters.ts';

export interface PlannedStage extends Stage {
  run: RunPlan;
  /** Its counterpart under `init_from`. */
  start?: StartingModel;
}

type FoundData = HumsetConfig['data'] & { text: string; categories: string[] };

export interface ExperimentPlan {
  /** With the columns that were found in the file. */
  config: HumsetConfig & { data: FoundData };
  model: ModelName;
  run: RunPlan;
  stages: PlannedStage[];
  paths: DataPaths;
  readRows(): Promise<ExperimentRows>;
  categories: string[];
  /** Those of the run under `init_from`. */
  inherited: Category[];
  pretrained: Pretrained;
  imported: ImportedAdapter[];
}

/** The joint model's default in version 0.1.0, on any encoder. */
const EARLIER_RATE = 1.5e-4;

/** Finds every input, and refuses any stage's folder that holds something else, before anything is trained. */
export async function planExperiment(
  given: HumsetConfig,
  wanted: ModelName | 'auto',
  out?: string,
): Promise<ExperimentPlan> {
  const { train, validation, test, label_file, split, document, max_train_rows } = given.data;
  const { paths, hashes } = await fetchData({ train, validation, test, label_file });
  const settled = wanted === 'auto' ? settleModel(given, out) : wanted;
  checkInputs(given, settled);
  const { data, readRows, rows } = await planRows(given, paths, settled, out);
  const model = settled ?? (rows?.crossValidates ? 'probe' : 'joint');
  const config = { ...given, data, ...(wanted === 'auto' && { method: model as 'probe' | 'joint' }) };
  const { text, categories } = data;
  checkCategoryNames(categories);
  checkAreCategories('data.labels', Object.keys(config.data.labels ?? {}), categories);
  // The probe takes no weights from the run that it continues, and so no prompt.
  const pretrained = await findEncoderFor(out, model === 'probe' ? { ...config, init_from: undefined } : config);
  const imported = RECIPES[model].settings === 'fusion' ? await importAdapters(config, pretrained.reference) : [];

  // Every stage depends on these, and models that differ in them do not belong in one table.
  const identity = {
    task: config.task,
    encoder: identifyEncoder(pretrained, config.encoder),
    files: hashes,
    data: { text, max_train_rows, ...(!validation && { split, document }) },
    ...(rows && { reading: pickReading(data), scored: rows.scored }),
  };
  const named = withMadeSplits(
    hashes,
    rows?.crossValidates ? { validation: 'folds', seed: split.seed } : split,
    rows?.isAdjusted ? rows.scored : undefined,
  );
  const run: RunPlan = { task: 'humset', encoder: pretrained.reference, data: named, identity };
  if (out) checkFolderServes(out, run);

  const autoRate = isEarlierRun(out) ? EARLIER_RATE : chooseLearningRate(pretrained.architecture);
  const stages: PlannedStage[] = [];
  for (const stage of stagesFor(model, config, categories, imported, autoRate)) {
    const start = await findCounterpart(stage, config.init_from);
    const adapters = stages.filter(({ folder }) => stage.fuses.some((fused) => fused.folder === folder));
    const fuses = Object.fromEntries(adapters.map((adapter) => [basename(adapter.folder), adapter.run.identity]));
    const stageRun = { ...run, identity: { ...identity, ...stage.identity, init_from: start?.hash, fuses } };
    if (out) checkFolderServes(join(out, stage.folder), stageRun);
    stages.push({ ...stage, start, run: stageRun });
  }
  if (config.init_from && !stages.some((stage) => stage.start)) {
    throw new UserError(
      `init_from: ${config.init_from} has no ${stages[0].folder}. Give an experiment that has trained this model.`,
    );
  }
  const inherited = stages.flatMap(({ start }) => (start ? readDescription(start.folder).categories : []));
  return { config, model, run, stages, paths, readRows, categories, inherited, pretrained, imported };
}

function checkInputs({ data }: HumsetConfig, model: ModelName = 'probe'): void {
  if (!data.train && (model !== 'probe' || !(data.label_file || data.labels))) {
    throw new UserError(
      'data.train is missing. Name a file of labelled rows or, for the probe, a list of labels as data.label_file.',
    );
  }
  if (data.label_file && model !== 'probe' && model !== 'joint') {
    throw new UserError(
      `data.label_file: the "${model}" model does not read descriptions. Use the probe or the joint model.`,
    );
  }
}

/** Reads the data, unless `out` is a run from version 0.1.0. That keeps its own reading, and may have nothing left to train. */
async function planRows(
  config: HumsetConfig,
  paths: DataPaths,
  model: ModelName | undefined,
  out?: string,
): Promise<{ data: FoundData; readRows(): Promise<ExperimentRows>; rows?: ExperimentRows }> {
  // The probe takes no weights from the run that it continues.
  const starts = listStartingFolders(model === 'probe' ? { ...config, init_from: undefined } : config);
  const known = config.init_from ? listCategories(config.init_from) : [];
  if (isEarlierRun(out)) {
    const { text, categories = [], labels } = readRunConfig<{ data: FoundData }>(out).data;
    const found = { text, categories, ...(!config.data.categories && { labels }) };
    const data: FoundData = { ...found, blank_rows: 'negative', repeated_texts: 'keep', ...config.data };
    const lineage = { starts: [...starts, out], known: [...known, ...listCategories(out)] };
    return { data, readRows: () => resumeEarlierRun(out, readExperimentRows(data, paths, lineage)) };
  }
  const crossValidates = ({ rows }: LabelledFile): boolean =>
    model ? model === 'probe' : suitsProbe(rows, config.data.max_train_rows);
  const rows = await readExperimentRows(config.data, paths, { starts, known, crossValidates });
  const { text, categories, labels } = rows.file;
  return { data: { ...config.data, text, categories, labels }, readRows: async () => rows, rows };
}

/** The categories of every model in an experiment. */
function listCategories(experiment: string): Category[] {
  const files = globSync(['*/best/tagger.json', '*/*/best/tagger.json'], { cwd: experiment });
  return files.flatMap((file) => readDescription(join(experiment, dirname(file))).categories);
}

/** The keys that change which rows and labels a file gives. */
function pickReading({ encoding, sheet, ignore, separator, blank_rows, repeated_texts }: FoundData): object {
  return { encoding, sheet, ignore, separator, blank_rows, repeated_texts };
}

export function originOf({ config, pretrained }: ExperimentPlan): TaggingSettings['origin'] {
  return { encoder: pretrained.reference, text: config.data.text, max_length: config.encoder.max_length };
}

async function findCounterpart(stage: Stage, experiment: string | undefined): Promise<StartingModel | undefined> {
  const folder = experiment && join(experiment, stage.folder);
  return folder && readMetrics(folder) ? startingModel(folder, 'humset') : undefined;
}
