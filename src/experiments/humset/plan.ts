import { basename, join } from 'node:path';
import type { HumsetConfig } from '../../config/humset.ts';
import { findLabelLayout } from '../../data/label-layout.ts';
import { UserError } from '../../errors.ts';
import { fingerprintOf } from '../../formats/encoder-reference.ts';
import { type Category, checkCategoryNames } from '../../models/adapters/categories.ts';
import { checkFolderServes, type RunPlan, readMetrics } from '../../training/run-folder.ts';
import { fetchData, findEncoderFor, type StartingModel, startingModel, withMadeSplits } from '../inputs.ts';
import type { Pretrained } from '../pretrained.ts';
import { isFusion, type ModelName } from './model-names.ts';
import { readDescription } from './saved-tagger.ts';
import { checkAreCategories, type Stage, stagesFor } from './stages.ts';
import type { TaggingSettings } from './task.ts';
import { type ImportedAdapter, importAdapters } from './trained-adapters.ts';

export interface PlannedStage extends Stage {
  run: RunPlan;
  /** Its counterpart under `init_from`. */
  start?: StartingModel;
}

export interface ExperimentPlan {
  /** With the label columns that were found in the file. */
  config: HumsetConfig;
  run: RunPlan;
  stages: PlannedStage[];
  paths: Pick<HumsetConfig['data'], 'train' | 'validation' | 'test'>;
  categories: string[];
  /** Those of the run under `init_from`. */
  inherited: Category[];
  pretrained: Pretrained;
  imported: ImportedAdapter[];
}

/** Finds every input, and refuses any stage's folder that holds something else, before anything is trained. */
export async function planExperiment(given: HumsetConfig, model: ModelName, out?: string): Promise<ExperimentPlan> {
  const { train, validation, test, split, text, document, max_train_rows } = given.data;
  const { paths, hashes } = await fetchData({ train, validation, test });
  const { categories, labels } = given.data.categories
    ? { categories: given.data.categories }
    : await findLabelLayout(paths.train, text);
  const config = { ...given, data: { ...given.data, categories, labels: given.data.labels ?? labels } };
  checkCategoryNames(categories);
  checkAreCategories('data.labels', Object.keys(config.data.labels ?? {}), categories);
  const pretrained = await findEncoderFor(out, config.encoder, config.seed);
  const imported = isFusion(model) ? await importAdapters(config, pretrained.reference) : [];

  // Every stage depends on these, and models that differ in them do not belong in one table.
  const identity = {
    task: config.task,
    encoder: { weights: fingerprintOf(pretrained.reference), max_length: config.encoder.max_length },
    files: hashes,
    data: { text, max_train_rows, ...(!validation && { split, document }) },
  };
  const run: RunPlan = { task: 'humset', encoder: pretrained.reference, data: withMadeSplits(hashes, split), identity };
  if (out) checkFolderServes(out, run);

  const stages: PlannedStage[] = [];
  for (const stage of stagesFor(model, config, categories, imported)) {
    const start = await counterpartOf(stage, config.init_from);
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
  return { config, run, stages, paths, categories, inherited, pretrained, imported };
}

export function originOf({ config, pretrained }: ExperimentPlan): TaggingSettings['origin'] {
  return { encoder: pretrained.reference, text: config.data.text, max_length: config.encoder.max_length };
}

async function counterpartOf(stage: Stage, experiment: string | undefined): Promise<StartingModel | undefined> {
  const folder = experiment && join(experiment, stage.folder);
  return folder && readMetrics(folder) ? startingModel(folder, 'humset') : undefined;
}
