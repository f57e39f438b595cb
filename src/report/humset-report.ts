import { basename, join } from 'node:path';
import { mean } from '../collections.ts';
import type { HumsetConfig } from '../config/humset.ts';
import { type CategoryOutcomes, type Mistake, readOutcomes } from '../experiments/humset/outcomes.ts';
import { type ExperimentMetrics, type ModelSummary, rankModels } from '../experiments/humset/summary.ts';
import { meanMacroF1, type Scores } from '../models/adapters/metrics.ts';
import { RECIPES } from '../models/adapters/recipes.ts';
import { heatMap, lineChart } from './charts.ts';
import { comparisonTables, type Measurement } from './comparison.ts';
import type { Figure, Report, Table } from './content.ts';
import { type Curve, lossFigure, readCurve } from './curves.ts';
import { publishedMacroF1 } from './published.ts';
import { nameOf, storedConfig, type Trial } from './scored-runs.ts';
import { macroF1Contributions, macroPrecisionContributions, meanByItem } from './statistics.ts';
import { tabulateModelTrust } from './trust-table.ts';

const MEAN = 'mean of all';

/** The two scores that the AdapterFusion article compares. */
const MEASURES = [
  { name: 'F1', fileSuffix: '', contributions: macroF1Contributions, published: publishedMacroF1 },
  { name: 'precision', fileSuffix: '-precision', contributions: macroPrecisionContributions, published: () => [] },
];

interface Model extends Trial<ExperimentMetrics> {
  summary: ModelSummary;
  config: HumsetConfig;
  split: 'validation' | 'test';
  scores: Scores;
  outcomes: CategoryOutcomes[];
}

export function humsetReport(trials: Trial<ExperimentMetrics>[], control?: string): Report {
  const all = trials.map(readModel);
  const models = all.filter(({ scores }) => !Number.isNaN(meanMacroF1(scores)));
  const variants = [...Map.groupBy(models, ({ variant }) => nameOf(variant))];
  const curves = models
    .filter(({ metrics }) => RECIPES[metrics.model ?? 'adapters'].settings)
    .flatMap(({ folder, summary, variant }) =>
      summary.folders.map((stage) => readCurve(join(folder, stage), basename(stage), nameOf(variant))),
    );
  const isOneModel = all.length === 1 && RECIPES[all[0].metrics.model ?? 'adapters'].averages === 'present';
  return {
    title: isOneModel ? 'Tagging' : 'HumSet',
    opening: tabulateOpening(all),
    isOneModel,
    comparisons: [...Map.groupBy(models, ({ split }) => split)].flatMap(([split, own]) =>
      MEASURES.flatMap((measure) => compareModels(own, split, measure, control)),
    ),
    figures: [
      ...(curves.length > 0 ? [f1Figure(curves), lossFigure(curves)] : []),
      ...variants.flatMap(([name, own]) => attentionFigure(name, own)),
    ],
    details: variants
      .map(([name, own]) => labelTable(name, own))
      .map((table) => (isOneModel ? keepMistakes(table) : table)),
  };
}

/** For the model that `predict` would use. A sweep has no such model. */
function tabulateOpening(models: Model[]): Table | undefined {
  const [{ folder, metrics }] = models;
  if (models.some((model) => model.folder !== folder)) return undefined;
  const [[name, summary], ...others] = rankModels(metrics.models ?? {});
  const table = tabulateModelTrust(folder, summary);
  return others.length > 0
    ? { ...table, note: `This is the "${name}" model, the best on validation.\n${table.note}` }
    : table;
}

function readModel(trial: Trial<ExperimentMetrics>): Model {
  const { model = 'adapters', models = {} } = trial.metrics;
  const summary = models[model] as ModelSummary;
  const stages = summary.folders.map((stage) => join(trial.folder, stage));
  const { validation, test } = summary.results;
  return {
    ...trial,
    summary,
    config: storedConfig(stages[0]),
    split: test ? 'test' : 'validation',
    scores: test ?? validation,
    outcomes: stages.flatMap(readOutcomes),
  };
}

function compareModels(models: Model[], split: string, measure: (typeof MEASURES)[number], control?: string): Table[] {
  const measurements = models.flatMap(({ variant, config, metrics, scores, outcomes }): Measurement[] => {
    const shared = { variant, seed: config.seed, sample: metrics.data[split] };
    const own = outcomes.flatMap(({ category, labels }) => {
      const { rows, absent = [] } = scores[category];
      const averaged = labels.filter(({ label }) => !absent.includes(label));
      return averaged.length > 0
        ? { ...shared, column: category, contributions: measure.contributions(averaged, rows) }
        : [];
    });
    // A mean over some of the categories would not be comparable.
    const whole =
      outcomes
        .map(({ category }) => category)
        .sort()
        .join() === metrics.categories?.toSorted().join();
    const contributions = meanByItem(own.map((each) => each.contributions));
    return whole && own.length > 1 ? [...own, { ...shared, column: MEAN, contributions }] : own;
  });
  const baselines = models.filter(({ metrics }) => metrics.model === 'baseline');
  return comparisonTables({
    split: split + measure.fileSuffix,
    title: `Macro ${measure.name} on ${split}`,
    items: 'rows',
    format: (score) => score.toFixed(3),
    measurements,
    published: baselines.map(({ config }) => measure.published(config)).find(({ length }) => length > 0) ?? [],
    control,
  });
}

function f1Figure(curves: Curve[]): Figure {
  const prefix = 'macro_f1.';
  const points = curves.flatMap(({ series, evaluations }) =>
    evaluations.flatMap((line) =>
      Object.entries(line)
        .filter(([key]) => key.startsWith(prefix))
        .map(([key, f1]) => ({ panel: key.slice(prefix.length), series, x: line.epoch, y: Number(f1) })),
    ),
  );
  return {
    name: 'validation',
    title: 'Validation macro F1 by epoch',
    note: "The mean over seeds. A fusion's epochs are its own, after its adapters have been trained.",
    chart: lineChart(points, { x: 'epoch', y: 'macro F1' }, 'dots'),
  };
}

function attentionFigure(variant: string, seeds: Model[]): Figure[] {
  const tiles = seeds
    .flatMap(({ summary }) => Object.entries(summary.attention ?? {}))
    .flatMap(([panel, { adapters, layers, mean: byLayer }]) =>
      byLayer.flatMap((row, layer) =>
        row.map((value, at) => ({ panel, x: adapters[at], y: labelModule(layers[layer]), value })),
      ),
    );
  const figure = {
    name: `attention-${variant}`,
    title: `Fusion attention: ${variant}`,
    note: 'A panel for each fusion. The mean over validation tokens and seeds.',
    chart: heatMap(tiles, { x: 'adapter', y: 'layer', value: 'attention' }),
  };
  return tiles.length > 0 ? [figure] : [];
}

/** From a module's path, which ends with its layer's number and its site. */
function labelModule(module: string): string {
  const layer = Number(/\.(\d+)\./.exec(module)?.[1]) + 1;
  return module.includes('.attention') ? `${layer}, attention` : `${layer}`;
}

function labelTable(variant: string, seeds: Model[]): Table {
  const [{ outcomes, split }] = seeds;
  const listed = (mistakes: Mistake[]): string =>
    mistakes.map(({ text, probability }) => `(${probability.toFixed(2)}) ${text.replace(/\s+/g, ' ')}`).join('\n');
  const head = ['category', 'label', 'surest false alarms', 'surest misses', 'rows', 'precision', 'recall', 'F1'];
  const entries = outcomes.flatMap(({ category, labels }) =>
    labels.map(({ label, actual, false_alarms, misses }) => ({
      words: [category, label, listed(false_alarms), listed(misses)],
      rows: actual.length,
      figures: (['precision', 'recall', 'f1'] as const).map((figure) =>
        mean(seeds.map(({ scores }) => scores[category].labels[label][figure])),
      ),
    })),
  );
  return {
    name: `labels-${variant}`,
    title: `Labels on ${split}: ${variant}`,
    note: "Scores are means over seeds. The mistakes, with their probabilities, are the first seed's.",
    head,
    textColumns: 4,
    rows: entries.map(({ words, rows, figures }) => [...words, `${rows}`, ...figures.map((x) => x.toFixed(3))]),
    records: [head, ...entries.map(({ words, rows, figures }) => [...words, rows, ...figures])],
  };
}

/** The opening has the scores, with their intervals. Bare ones would show 1.000 for a label with one row. */
function keepMistakes({ name, head, rows, records, textColumns }: Table): Table {
  return {
    name,
    title: "Each label's worst mistakes",
    note: "In brackets is the model's probability of the label. Some of these may be mistakes in the file.",
    head: head.slice(0, textColumns),
    textColumns,
    rows: rows.map((row) => row.slice(0, textColumns)),
    records,
  };
}
