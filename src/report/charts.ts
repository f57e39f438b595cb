import { parse, View } from 'vega';
import { compile, type TopLevelSpec } from 'vega-lite';

export interface Point {
  panel: string;
  series: string;
  x: number;
  y: number;
}

export interface Tile {
  panel: string;
  x: string;
  y: string;
  value: number;
}

const PANELS = { facet: { field: 'panel', title: null }, columns: 3 } as const;
/** `sort: null` keeps the order of the data. */
const SERIES = { field: 'series', type: 'nominal', sort: null, title: null } as const;
const STYLE = {
  font: 'sans-serif',
  header: { labelFontSize: 12, labelFontWeight: 'bold', labelLimit: 280 },
  axis: { gridColor: '#eee', titleFontWeight: 'normal' },
  legend: { labelLimit: 360 },
} as const;

/** Points of one series at one x, such as those of several seeds, are averaged. */
export function lineChart(points: Point[], titles: { x: string; y: string }, marks: 'dots' | 'plain'): TopLevelSpec {
  const many = new Set(points.map(({ series }) => series)).size > 10;
  return {
    ...PANELS,
    data: { values: points },
    resolve: { scale: { x: 'independent', y: 'independent' } },
    spec: {
      width: 260,
      height: 180,
      mark: { type: 'line', point: marks === 'dots', strokeWidth: 1.5 },
      encoding: {
        x: { field: 'x', type: 'quantitative', title: titles.x },
        y: { field: 'y', type: 'quantitative', aggregate: 'mean', title: titles.y, scale: { zero: false } },
        color: { ...SERIES, scale: { scheme: many ? 'tableau20' : 'tableau10' } },
      },
    },
  };
}

/** For coordinates that have no unit. */
export function scatterChart(points: Point[]): TopLevelSpec {
  const position = { type: 'quantitative', axis: null, scale: { zero: false, nice: false, padding: 10 } } as const;
  return {
    ...PANELS,
    data: { values: points },
    resolve: { scale: { x: 'independent', y: 'independent' } },
    spec: {
      width: 320,
      height: 280,
      mark: { type: 'circle', size: 28, opacity: 0.85 },
      encoding: { x: { field: 'x', ...position }, y: { field: 'y', ...position }, color: SERIES },
    },
  };
}

/** Tiles at one place are averaged. */
export function heatMap(tiles: Tile[], titles: { x: string; y: string; value: string }): TopLevelSpec {
  return {
    ...PANELS,
    data: { values: tiles },
    spec: {
      width: { step: 36 },
      height: { step: 20 },
      mark: 'rect',
      encoding: {
        x: { field: 'x', type: 'nominal', sort: null, title: titles.x, axis: { labelAngle: -40 } },
        y: { field: 'y', type: 'nominal', sort: null, title: titles.y },
        color: { field: 'value', aggregate: 'mean', title: titles.value, scale: { scheme: 'blues', zero: true } },
      },
    },
  };
}

export function svgOf(chart: TopLevelSpec): Promise<string> {
  // Descriptions of every mark would double the file.
  const { spec } = compile(chart, { config: { ...STYLE, aria: false } });
  return new View(parse(spec), { renderer: 'none' }).toSVG();
}
