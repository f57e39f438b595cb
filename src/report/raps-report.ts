import type { RapsConfig } from '../config/raps.ts';
import { readOutcomes, readQueries } from '../experiments/raps/outcomes.ts';
import type { RapsMetrics } from '../experiments/raps/train.ts';
import type { Accuracy } from '../models/raps/evaluation.ts';
import { lineChart, type Point, scatterChart } from './charts.ts';
import { comparisonTables, type Measurement, type PublishedScore } from './comparison.ts';
import type { Figure, Report, Table } from './content.ts';
import { type Curve, lossFigure, readCurve } from './curves.ts';
import { publishedAccuracies } from './published.ts';
import { nameOf, storedConfig, type Trial } from './scored-runs.ts';
import { overSeeds } from './statistics.ts';
import { tsne } from './tsne.ts';

interface Run extends Trial<RapsMetrics> {
  config: RapsConfig;
  setting: string;
}

export function rapsReport(trials: Trial<RapsMetrics>[], control?: string): Report {
  const runs = trials.map((trial): Run => {
    const config = storedConfig<RapsConfig>(trial.folder);
    return { ...trial, config, setting: `${config.episodes.ways}-way ${config.episodes.shots}-shot` };
  });
  const curves = runs.map(({ folder, setting, variant }) => readCurve(folder, setting, nameOf(variant)));
  return {
    title: 'RAPS',
    comparisons: (['validation', 'test'] as const).flatMap((split) => accuracyTables(runs, split, control)),
    figures: [accuracyFigure(curves), lossFigure(curves), ...weightsFigure(curves), queriesFigure(runs)],
    details: [],
  };
}

function accuracyTables(runs: Run[], split: 'validation' | 'test', control?: string): Table[] {
  const measurements = runs.flatMap(({ folder, metrics, config, variant, setting }): Measurement[] => {
    const { together, alone, none_15, none_50 } = readOutcomes(folder)[split] ?? {};
    const { seed, episodes, sentences } = config.evaluation;
    const sample = JSON.stringify([metrics.data[split], config.episodes, seed, episodes, sentences]);
    const score = metrics.results?.[split];
    const columns: [string, number[]?, Accuracy?][] = [
      ['', together, score],
      [', alone', alone, score?.alone],
      [', 15% none', none_15, score?.none_15],
      [', 50% none', none_50, score?.none_50],
    ];
    return columns.flatMap(([suffix, accuracies, figure]) => {
      if (!accuracies || !figure) return [];
      const contributions = score?.sentences ? spreadToInterval(accuracies, figure.ci95) : accuracies;
      return [{ variant, column: setting + suffix, seed: config.seed, sample, contributions }];
    });
  });
  if (measurements.length === 0) return [];
  return comparisonTables({
    split,
    title: `Accuracy on ${split}, in percent`,
    items: 'episodes',
    format: (score) => (100 * score).toFixed(2),
    measurements,
    published: split === 'validation' ? publishedBeside(runs) : [],
    control,
  });
}

/** Episodes share sentences, so their spread understates the error. This design effect gives them the run's own interval. */
function spreadToInterval(accuracies: number[], ci95: number): number[] {
  const own = overSeeds([accuracies]);
  return accuracies.map((accuracy) => own.mean + (accuracy - own.mean) * (ci95 / (own.ci95 || ci95)));
}

function publishedBeside(runs: Run[]): PublishedScore[] {
  const scores = runs.flatMap(({ config, setting }) => publishedAccuracies(config, setting));
  return [...Map.groupBy(scores, ({ method, column }) => method + column).values()].map(([first]) => first);
}

function accuracyFigure(curves: Curve[]): Figure {
  const points = curves.flatMap(({ panel, series, evaluations }) =>
    evaluations.map(({ step, accuracy }) => ({ panel, series, x: step, y: 100 * Number(accuracy) })),
  );
  return {
    name: 'validation',
    title: 'Validation accuracy',
    note: 'The mean over seeds.',
    chart: lineChart(points, { x: 'step', y: 'accuracy, %' }, 'dots'),
  };
}

function weightsFigure(curves: Curve[]): Figure[] {
  const points = curves.flatMap(({ panel, series, evaluations }) =>
    evaluations.flatMap(({ step, w1, w2 = 1 - Number(w1) }) =>
      Object.entries(w1 === undefined ? {} : { 'w₁': w1, 'w₂': w2 }).map(
        ([name, weight]): Point => ({ panel, series: `${series}: ${name}`, x: step, y: Number(weight) }),
      ),
    ),
  );
  const figure = {
    name: 'fusion-weights',
    title: 'Fusion weights',
    note: 'w₁ weighs the prototype, and w₂ the relation vector. The mean over seeds.',
    chart: lineChart(points, { x: 'step', y: 'weight' }, 'dots'),
  };
  return points.length > 0 ? [figure] : [];
}

/** The paper's Figure 2: the first Proto-BERT run beside the first other one. */
function queriesFigure(runs: Run[]): Figure {
  const isProto = ({ config }: Run): boolean => config.model.fusion === 'none';
  const shown = [runs.find(isProto), runs.find((run) => !isProto(run))].filter((run) => run !== undefined);
  const points = shown.flatMap(({ folder, variant }) => {
    const samples = readQueries(folder);
    const relations = samples.flatMap(({ relation, vectors }) => vectors.map(() => relation));
    const places = tsne(samples.flatMap(({ vectors }) => vectors));
    return places.map(([x, y], index) => ({ panel: nameOf(variant), series: relations[index], x, y }));
  });
  return {
    name: 'queries',
    title: 'Query instances',
    note: 't-SNE of the vectors of validation sentences, from one seed.',
    chart: scatterChart(points),
  };
}
