import type { TopLevelSpec } from 'vega-lite';

export type Cell = string | number;

interface Part {
  /** Names its files. */
  name: string;
  title: string;
  note: string;
}

export interface Table extends Part {
  head: string[];
  rows: string[][];
  /** How many columns, from the left, hold figures' names or text, and so align left. */
  textColumns: number;
  /** The same content with one value a cell, for CSV. The first row is the head. */
  records: Cell[][];
}

export interface Figure extends Part {
  chart: TopLevelSpec;
}

export interface Report {
  title: string;
  /** What someone who uses the model needs to know first. */
  opening?: Table;
  /** These are printed too, unless the run is of one model and has an opening. */
  comparisons: Table[];
  figures: Figure[];
  details: Table[];
  /** Whether it compares nothing, so that the scores and curves are of minor interest. */
  isOneModel?: boolean;
}
