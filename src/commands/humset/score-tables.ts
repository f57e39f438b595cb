import type { ExperimentMetrics, ModelSummary } from '../../experiments/humset/summary.ts';
import { type Averages, meanMacroF1, type Scores } from '../../models/adapters/metrics.ts';
import { RECIPES } from '../../models/adapters/recipes.ts';
import { asNotedText, asText } from '../../report/table-formats.ts';
import { tabulateModelTrust, UNSCORED } from '../../report/trust-table.ts';

const figure = (value: number | undefined): string => (Number.isFinite(value) ? (value as number).toFixed(3) : '');

/** One model's macro scores by category, with F1 by language where the rows have more than one. */
export function scoreTable(model: string, split: string, scores: Scores): string {
  const triple = (averages: Averages): string[] =>
    [averages.macro_precision, averages.macro_recall, averages.macro_f1].map(figure);
  const found = Object.keys(Object.values(scores)[0].by_lang ?? {});
  const languages = found.length > 1 ? found : [];
  return asText(
    `${model} on ${split}: macro scores with tuned thresholds, and at 0.5`,
    ['', 'P', 'R', 'F1', 'P 0.5', 'R 0.5', 'F1 0.5', ...languages.map((language) => `F1 ${language}`)],
    Object.entries(scores).map(([category, score]) => [
      category,
      ...triple(score),
      ...triple(score.at_0_5),
      ...languages.map((language) => figure(score.by_lang?.[language].macro_f1)),
    ]),
  );
}

/** The published models get their macro scores, and the models for users' own rows a verdict on each label. */
export function describeExperiment(folder: string, metrics: ExperimentMetrics): string {
  const { model = 'adapters', models = {} } = metrics;
  if (RECIPES[model].averages === 'all') return experimentTables(metrics);
  const trust = tabulateModelTrust(folder, models[model] as ModelSummary);
  if (trust.note === UNSCORED) return UNSCORED;
  return [...(Object.keys(models).join() === 'probe' ? [] : [experimentTables(metrics)]), asNotedText(trust)].join(
    '\n\n',
  );
}

/** The model just trained in detail, then every model of the experiment side by side. */
function experimentTables({ model = 'adapters', results, models = {}, categories = [] }: ExperimentMetrics): string {
  const split = results?.test ? 'test' : 'validation';
  const summaries: ModelSummary[] = Object.values(models);
  const scores = summaries.map((summary) => new Map(Object.entries(summary.results[split] ?? {})));
  // A mean over some of the categories would not be comparable.
  const averageIfComplete = (own: (typeof scores)[number]): number | undefined =>
    categories.every((name) => own.has(name))
      ? meanMacroF1(Object.fromEntries([...own].filter(([name]) => categories.includes(name))))
      : undefined;
  const comparison = asText(
    `Macro F1 on ${split}, with thresholds tuned on validation`,
    ['', ...Object.keys(models)],
    [
      ...categories.map((category) => [category, ...scores.map((own) => figure(own.get(category)?.macro_f1))]),
      ['mean', ...scores.map((own) => figure(averageIfComplete(own)))],
      ['total training steps', ...summaries.map((summary) => String(summary.total_steps))],
    ],
  );
  return `${scoreTable(model, split, results?.[split] ?? {})}\n\n${comparison}`;
}
