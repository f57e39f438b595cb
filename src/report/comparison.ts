// Tables with a row for each variant: its scores, and its differences from the control.
import { UserError } from '../errors.ts';
import type { Table } from './content.ts';
import { nameOf } from './scored-runs.ts';
import { type Contributions, type Estimate, overSeeds, pairedDifference } from './statistics.ts';

export interface Measurement {
  variant: string[];
  column: string;
  seed: number;
  /** Equal for measurements on the same episodes or rows. */
  sample: string;
  contributions: Contributions;
}

export interface PublishedScore {
  method: string;
  column: string;
  /** From 0 to 1. */
  score: number;
}

export interface Comparison {
  /** Names the files. */
  split: string;
  title: string;
  items: 'episodes' | 'rows';
  format(score: number): string;
  measurements: Measurement[];
  published: PublishedScore[];
  /** The value, on one of the axes, that others are compared with. By default the first of the last axis. */
  control?: string;
}

interface Entry extends Partial<Estimate> {
  row: string;
  column: string;
  mean: number;
}

export function comparisonTables(comparison: Comparison): Table[] {
  const { split, title, items, format, measurements, published } = comparison;
  const cellOf = (variant: string[], column: string): string => JSON.stringify([variant, column]);
  const cells = Map.groupBy(measurements, ({ variant, column }) => cellOf(variant, column));
  const control = findControl(comparison);

  const scores = [...cells.values()].map((runs) => entryOf(runs, overSeeds(runs.map((run) => run.contributions))));
  const differences = [...cells.values()].flatMap((runs) => {
    const [{ variant, column }] = runs;
    if (!control || variant[control.axis] === control.value) return [];
    const controls = cells.get(cellOf(variant.with(control.axis, control.value), column)) ?? [];
    const pairs = runs.flatMap((run) =>
      controls
        .filter(({ seed, sample }) => seed === run.seed && sample === run.sample)
        .map(({ contributions }): [Contributions, Contributions] => [run.contributions, contributions]),
    );
    return pairs.length > 0 ? [entryOf(runs, pairedDifference(pairs))] : [];
  });
  const quoted = published.map(({ method, column, score }) => ({ row: `${method} (published)`, column, mean: score }));

  const seeds = Math.max(...scores.map((score) => score.seeds ?? 0));
  const withInterval = (entry: Entry): string =>
    [
      format(entry.mean),
      ...(entry.ci95 === undefined || Number.isNaN(entry.ci95) ? [] : [`± ${format(entry.ci95)}`]),
      ...(entry.seeds && entry.seeds < seeds ? [`(${entry.seeds} of ${seeds} seeds)`] : []),
    ].join(' ');
  const signed = (entry: Entry): string =>
    `${entry.mean > 0 ? '+' : ''}${withInterval(entry)}${Math.abs(entry.mean) > (entry.ci95 ?? Infinity) ? ' *' : ''}`;
  const oneSeed = `One seed: the 95% interval is over ${items}, and leaves out the noise of training.`;
  const paired = `Paired on the same ${items}. A star marks an interval that excludes 0.`;

  const tables: Table[] = [
    {
      name: `scores-${split}`,
      title,
      note: seeds > 1 ? `Mean and 95% interval over ${seeds} seeds.` : oneSeed,
      ...pivot([...scores, ...quoted], withInterval),
    },
    {
      name: `differences-${split}`,
      title: `${title}: difference from ${control?.value}`,
      note: `${seeds > 1 ? `The 95% interval is over both seeds and ${items}.` : oneSeed} ${paired}`,
      ...pivot(differences, signed),
    },
  ];
  return tables.filter(({ rows }) => rows.length > 0);
}

function entryOf([{ variant, column }]: Measurement[], estimate: Estimate): Entry {
  return { row: nameOf(variant), column, ...estimate };
}

function findControl({ measurements, control }: Comparison): { axis: number; value: string } | undefined {
  const [{ variant: first }] = measurements;
  if (control === undefined)
    return first.length > 0 ? { axis: first.length - 1, value: first[first.length - 1] } : undefined;
  const found = measurements.find(({ variant }) => variant.includes(control));
  if (found) return { axis: found.variant.lastIndexOf(control), value: control };
  const choices = [...new Set(measurements.flatMap(({ variant }) => variant))];
  throw new UserError(
    `--control: no finished variant is named "${control}". The names are: ${choices.join(', ') || 'none'}.`,
  );
}

function pivot(entries: Entry[], show: (entry: Entry) => string): Omit<Table, 'name' | 'title' | 'note'> {
  const columns = [...new Set(entries.map(({ column }) => column))];
  const rows = [...Map.groupBy(entries, ({ row }) => row)].map(([row, own]) => [
    row,
    ...columns.map((name) => own.filter(({ column }) => column === name).map(show)[0] ?? ''),
  ]);
  const records = entries.map(({ row, column, mean, ci95, seeds }) => [row, column, mean, ci95 ?? '', seeds ?? '']);
  return {
    head: ['', ...columns],
    rows,
    textColumns: 1,
    records: [['variant', 'column', 'mean', 'ci95', 'seeds'], ...records],
  };
}
