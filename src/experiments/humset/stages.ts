// A HumSet experiment is many trainings, each in an ordinary run folder below the experiment's.
import { join } from 'node:path';
import { decisiveTraining, settleRate, type Training } from '../../config/common.ts';
import { type Heads, type HumsetConfig, trainingOf } from '../../config/humset.ts';
import { UserError } from '../../errors.ts';
import { slugOf } from '../../models/adapters/categories.ts';
import { type ModelName, RECIPES } from '../../models/adapters/recipes.ts';
import type { ImportedAdapter } from './trained-adapters.ts';

export interface Stage {
  model: ModelName;
  /** Relative to the experiment's folder. */
  folder: string;
  /** The categories that it predicts. */
  categories: string[];
  /** The probe has none. */
  training?: Training;
  /** For a fusion, the stages that train its adapters. */
  fuses: Stage[];
  /** For the branched model, the categories of each branch. */
  branches?: string[][];
  /** What it depends on, besides what the whole experiment does. */
  identity: Record<string, unknown>;
}

/** What `train` makes of a config or, with `heads`, what `fuse` does. */
export function nameModel({ method, fusion }: HumsetConfig, heads?: Heads): ModelName | 'auto' {
  if (!heads) return method;
  return fusion.type === 'scalearn' ? `scalearn-${heads}` : heads;
}

/** The stages that a model needs, in order. */
export function stagesFor(
  model: ModelName,
  config: HumsetConfig,
  categories: string[],
  imported: ImportedAdapter[],
  autoRate: number,
): Stage[] {
  function stage(name: ModelName, predicted: string[], settings: object, fuses: Stage[] = []): Stage {
    const block = RECIPES[name].settings;
    const training = block && settleRate(trainingOf(config, block), autoRate);
    const labels = predicted.map((category) => configuredLabels(config, category) ?? null);
    const { seed, evaluation } = config;
    return {
      model: name,
      folder: RECIPES[name].heads === 'multi' ? name : join(name, slugOf(predicted[0])),
      categories: predicted,
      training,
      fuses,
      identity: {
        model: name,
        categories: predicted,
        labels,
        seed,
        training: training && decisiveTraining(training),
        evaluation,
        ...settings,
      },
    };
  }
  const { architecture, reduction } = config.adapters;
  const adapterStage = (category: string): Stage =>
    stage('adapters', [category], { adapters: { architecture, reduction } });

  const recipe = RECIPES[model];
  const groupByTagger = (names: string[]): string[][] =>
    recipe.heads === 'multi' ? [names] : names.map((name) => [name]);

  if (recipe.adapters === 'trained') return categories.map(adapterStage);
  if (recipe.head === 'branch') {
    const branches = findBranches(config.branched.groups, categories);
    return [{ ...stage(model, categories, { branches }), branches }];
  }
  if (!recipe.adapters) return groupByTagger(categories).map((group) => stage(model, group, {}));

  const own = categories
    .filter((category) => !imported.some(({ spec }) => spec.name === slugOf(category)))
    .map(adapterStage);
  const { targets = categories, heads_from_adapters } = config.fusion;
  checkAreCategories('fusion.targets', targets, categories);
  const settings = { fusion: { heads_from_adapters }, imported: imported.map(({ hash }) => hash) };
  return [...own, ...groupByTagger([...new Set(targets)]).map((group) => stage(model, group, settings, own))];
}

/** A category that is in no group has a branch to itself. */
function findBranches(groups: string[][] = [], categories: string[]): string[][] {
  const grouped = groups.flat();
  checkAreCategories('branched.groups', grouped, categories);
  const repeated = grouped.find((name, index) => grouped.indexOf(name) < index);
  if (repeated) throw new UserError(`branched.groups: "${repeated}" is listed twice. Keep it in one group.`);
  return [...groups, ...categories.filter((name) => !grouped.includes(name)).map((name) => [name])];
}

export function configuredLabels({ data: { labels = {} } }: HumsetConfig, category: string): string[] | undefined {
  return Object.hasOwn(labels, category) ? labels[category] : undefined;
}

export function checkAreCategories(key: string, names: string[], categories: string[]): void {
  const stranger = names.find((name) => !categories.includes(name));
  if (stranger) throw new UserError(`${key}: "${stranger}" is not a category. Choose from: ${categories.join(', ')}.`);
}
