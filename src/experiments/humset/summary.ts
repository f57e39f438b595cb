import { existsSync, readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { sum } from '../../collections.ts';
import { readJson } from '../../files.ts';
import { slugOf } from '../../models/adapters/categories.ts';
import { meanMacroF1, type Scores } from '../../models/adapters/metrics.ts';
import { MODEL_NAMES, type ModelName, RECIPES } from '../../models/adapters/recipes.ts';
import { type Metrics, readMetrics } from '../../training/run-folder.ts';
import { ATTENTION_FILE, type AttentionReport } from './task.ts';

export interface Results {
  validation: Scores;
  test?: Scores;
  /** Whether `validation` is of the training rows, each scored by a model of the other folds. */
  cross_validated?: boolean;
}

export interface ModelSummary {
  /** Its finished stages, relative to the experiment's folder. */
  folders: string[];
  /** The steps of all its stages and, for a fusion, of the adapters that were trained for it here. */
  total_steps: number;
  results: Results;
  /** By target, or under `multi`. */
  attention?: Record<string, AttentionReport>;
}

export type Models = Partial<Record<ModelName, ModelSummary>>;

/** The metrics.json at the top of an experiment. */
export interface ExperimentMetrics extends Metrics<Results> {
  categories?: string[];
  /** The model that `results` belongs to. */
  model?: ModelName;
  models?: Models;
}

interface FinishedStage {
  folder: string;
  metrics: Metrics<Results>;
  results: Results;
}

/** Gathers the finished stages of an experiment into models. `categories` sets their order. */
export function summariseModels(root: string, categories: string[]): Models {
  const position = ({ results }: FinishedStage): number => categories.indexOf(Object.keys(results.validation)[0]);
  const summaries = MODEL_NAMES.flatMap((model) => {
    const stages = finishedStages(root, model).sort((a, b) => position(a) - position(b));
    return stages.length > 0 ? [[model, summarise(root, model, stages)]] : [];
  });
  return Object.fromEntries(summaries);
}

/** Those that cover the most categories first, and of those the best on validation. */
export function rankModels(models: Models): [ModelName, ModelSummary][] {
  const coverage = ({ results }: ModelSummary): number => Object.keys(results.validation).length;
  const quality = ({ results }: ModelSummary): number => meanMacroF1(results.validation);
  return (Object.entries(models) as [ModelName, ModelSummary][]).sort(
    ([, a], [, b]) => coverage(b) - coverage(a) || quality(b) - quality(a),
  );
}

function finishedStages(root: string, model: ModelName): FinishedStage[] {
  if (!existsSync(join(root, model))) return [];
  const isOneStage = RECIPES[model].heads === 'multi';
  const folders = isOneStage ? [model] : readdirSync(join(root, model)).map((name) => join(model, name));
  return folders.flatMap((folder) => {
    const metrics = readMetrics<Metrics<Results>>(join(root, folder));
    if (metrics?.status !== 'finished' || !metrics.results) return [];
    // A copy that the user has set aside under another name is no part of the model.
    const inPlace = isOneStage || basename(folder) === slugOf(Object.keys(metrics.results.validation)[0]);
    return inPlace ? [{ folder, metrics, results: metrics.results }] : [];
  });
}

function summarise(root: string, model: ModelName, stages: FinishedStage[]): ModelSummary {
  const merged = (split: 'validation' | 'test'): Scores =>
    Object.fromEntries(stages.flatMap(({ results }) => Object.entries(results[split] ?? {})));
  const fused = new Set(stages.flatMap(({ metrics }) => Object.keys(metrics.identity.fuses ?? {})));
  const adapters = finishedStages(root, 'adapters').filter(({ folder }) => fused.has(basename(folder)));
  const attentionOf = ({ folder, results }: FinishedStage): [string, AttentionReport] => [
    model === 'multi' ? model : Object.keys(results.validation)[0],
    readJson(join(root, folder, ATTENTION_FILE)),
  ];
  return {
    folders: stages.map((stage) => stage.folder),
    total_steps: sum([...stages, ...adapters].map(({ metrics }) => metrics.steps ?? 0)),
    results: { ...stages[0].results, validation: merged('validation'), test: stages[0].results.test && merged('test') },
    attention: RECIPES[model].adapters === 'fusion' ? Object.fromEntries(stages.map(attentionOf)) : undefined,
  };
}
