import { groupsWithin, mean } from '../collections.ts';
import { type EvaluationLine, readHistory } from '../training/history.ts';
import { lineChart, type Point } from './charts.ts';
import type { Figure } from './content.ts';

const LOSS_POINTS = 60;

/** One training's history, and where it is drawn. */
export interface Curve extends Pick<Point, 'panel' | 'series'> {
  losses: number[];
  evaluations: EvaluationLine[];
}

export function readCurve(folder: string, panel: string, series: string): Curve {
  const lines = readHistory(folder);
  return {
    panel,
    series,
    losses: lines.flatMap((line) => (line.event === 'step' ? line.loss : [])),
    evaluations: lines.filter((line) => line.event === 'evaluation'),
  };
}

export function lossFigure(curves: Curve[]): Figure {
  const points = [...Map.groupBy(curves, ({ panel }) => panel).values()].flatMap((together) => {
    // One width for a panel, so that its seeds have points at the same steps.
    const width = Math.ceil(Math.max(...together.map(({ losses }) => losses.length)) / LOSS_POINTS);
    return together.flatMap(({ panel, series, losses }) =>
      groupsWithin(losses, width, () => 1).map((run, index) => ({
        panel,
        series,
        x: index * width + run.length,
        y: mean(run),
      })),
    );
  });
  return {
    name: 'loss',
    title: 'Training loss',
    note: 'Each point is the mean over seeds and over the steps since the point before.',
    chart: lineChart(points, { x: 'step', y: 'loss' }, 'plain'),
  };
}
