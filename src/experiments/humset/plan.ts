import { basename, join } from 'node:path';
import type { HumsetConfig } from '../../config/humset.ts';
import { labelColumns } from '../../data/labelled-text.ts';
import { UserError } from '../../errors.ts';
import { checkCategoryNames } from '../../models/adapters/categories.ts';
import { fingerprintOf, type Pretrained } from '../../models/encoder/pretrained.ts';
import { checkFolderServes, type RunPlan, readMetrics } from '../../training/run-folder.ts';
import { fetchData, findEncoderFor, type StartingModel, startingModel } from '../inputs.ts';
import type { DataPaths } from './corpus.ts';
import { isFusion, type ModelName } from './model-names.ts';
import { checkAreCategories, type Stage, stagesFor } from './stages.ts';
import { type ImportedAdapter, importAdapters } from './trained-adapters.ts';

export interface PlannedStage extends Stage {
  run: RunPlan;
  /** Its counterpart under `init_from`. */
  start?: StartingModel;
}

export interface ExperimentPlan {
  run: RunPlan;
  stages: PlannedStage[];
  paths: DataPaths;
  categories: string[];
  pretrained: Pretrained;
  imported: ImportedAdapter[];
}

/** Finds every input, and refuses any stage's folder that holds something else, before anything is trained. */
export async function planExperiment(config: HumsetConfig, model: ModelName, out: string): Promise<ExperimentPlan> {
  const { train, validation, test, text, max_train_rows } = config.data;
  const { paths, hashes } = await fetchData({ train, validation, test });
  const categories = config.data.categories ?? (await labelColumns(paths.train, text));
  checkCategoryNames(categories);
  checkAreCategories('data.labels', Object.keys(config.data.labels ?? {}), categories);
  const pretrained = await findEncoderFor(out, config.encoder, config.seed);
  const imported = isFusion(model) ? await importAdapters(config, pretrained.reference) : [];

  // Every stage depends on these, and models that differ in them do not belong in one table.
  const identity = {
    task: config.task,
    encoder: { weights: fingerprintOf(pretrained.reference), max_length: config.encoder.max_length },
    files: hashes,
    data: { text, max_train_rows },
  };
  const run: RunPlan = { task: 'humset', encoder: pretrained.reference, data: hashes, identity };
  checkFolderServes(out, run);

  const stages: PlannedStage[] = [];
  for (const stage of stagesFor(model, config, categories, imported)) {
    const start = await counterpartOf(stage, config.init_from);
    const adapters = stages.filter(({ folder }) => stage.fuses.some((fused) => fused.folder === folder));
    const fuses = Object.fromEntries(adapters.map((adapter) => [basename(adapter.folder), adapter.run.identity]));
    const stageRun = { ...run, identity: { ...identity, ...stage.identity, init_from: start?.hash, fuses } };
    checkFolderServes(join(out, stage.folder), stageRun);
    stages.push({ ...stage, start, run: stageRun });
  }
  if (config.init_from && !stages.some((stage) => stage.start)) {
    throw new UserError(
      `init_from: ${config.init_from} has no ${stages[0].folder}. Give an experiment that has trained this model.`,
    );
  }
  return { run, stages, paths, categories, pretrained, imported };
}

async function counterpartOf(stage: Stage, experiment: string | undefined): Promise<StartingModel | undefined> {
  const folder = experiment && join(experiment, stage.folder);
  return folder && readMetrics(folder) ? startingModel(folder, 'humset') : undefined;
}
