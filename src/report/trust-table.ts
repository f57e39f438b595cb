// "Which labels can be trusted?": the table that training ends with, and that a report opens with.
import { join } from 'node:path';
import { counted } from '../data/messages.ts';
import { type CategoryOutcomes, readOutcomes } from '../experiments/humset/outcomes.ts';
import type { ModelSummary } from '../experiments/humset/summary.ts';
import { meanMacroF1, type Scores } from '../models/adapters/metrics.ts';
import { assessLabel, FEWEST_ROWS, RELIABLE_FROM, type Verdict } from '../models/adapters/trust.ts';
import type { Proportion } from '../models/raps/intervals.ts';
import type { Table } from './content.ts';

export const UNSCORED =
  'This model is unscored: there were no labelled rows to score it on. Read a sample of what it tags before you rely on it.';

const percent = (share: number): string => `${Math.round(100 * share)}`;

/** Best first. */
const MEANINGS: Record<Verdict, string> = {
  reliable: `both ranges are above ${percent(RELIABLE_FROM)}%`,
  'check by hand': 'it may help to find rows, but someone should read them',
  'mostly missed': 'it finds under half of the rows that have the label',
  'mostly wrong': 'under half of the rows that are given the label have it',
  'too few rows to tell': `a figure needs ${FEWEST_ROWS} rows`,
};

export function tabulateModelTrust(experiment: string, { folders, results }: ModelSummary): Table {
  const { test, validation, cross_validated } = results;
  const outcomes = folders.flatMap((stage) => readOutcomes(join(experiment, stage)));
  if (test) return tabulateTrust(outcomes, test, 'of the test split, which the model has not trained on');
  return tabulateTrust(
    outcomes,
    validation,
    cross_validated
      ? 'of the training file, each tagged by a model that had not seen it'
      : 'of the validation split. A fine-tuned model has its thresholds set on those, so its figures are a little high',
  );
}

/** `source` ends the sentence "Measured on 100 rows…". */
export function tabulateTrust(outcomes: CategoryOutcomes[], scores: Scores, source: string): Table {
  const verdicts = Object.keys(MEANINGS) as Verdict[];
  const entries = outcomes.flatMap(({ category, labels, documents }) =>
    labels
      .map((own) => ({ category, label: own.label, ...assessLabel(own, documents) }))
      .sort((a, b) => verdicts.indexOf(a.verdict) - verdicts.indexOf(b.verdict) || b.rows - a.rows),
  );
  const [{ rows: rowCount }] = Object.values(scores);
  const tally = verdicts.flatMap((verdict) => {
    const { length } = entries.filter((entry) => entry.verdict === verdict);
    return length > 0 ? `${verdict} (${counted(length, 'label')}): ${MEANINGS[verdict]}.` : [];
  });
  const note = [
    `Measured on ${counted(rowCount, 'row')} ${source}.`,
    '"rows" counts the rows that have the label, and "given" those that the model gave it to.',
    'Precision is how often a label is right when it is given. Recall is how many of the rows that have it are found.',
    'In brackets is the range that the true figure is likely to be in (a 95% interval).',
    ...tally.map((line) => `• ${line}`),
    ...(entries.some(({ recall }) => recall) ? [`Mean macro F1: ${meanMacroF1(scores).toFixed(3)}.`] : []),
  ];
  const show = (share?: Proportion): string =>
    share ? `${percent(share.value)}% (${percent(share.low)} to ${percent(share.high)})` : '';
  const spread = (share?: Proportion): (number | string)[] => [share?.value ?? '', share?.low ?? '', share?.high ?? ''];
  const head = ['category', 'label', 'verdict', 'rows', 'given'];
  return {
    name: 'trust',
    title: 'Which labels can be trusted?',
    note: rowCount > 0 ? note.join('\n') : UNSCORED,
    head: [...head, 'precision', 'recall'],
    textColumns: 3,
    rows: entries.map(({ category, label, verdict, rows, given, precision, recall }) => [
      ...[category, label, verdict, `${rows}`, `${given}`],
      ...[precision, recall].map(show),
    ]),
    records: [
      [...head, ...['precision', 'recall'].flatMap((name) => [name, `${name} low`, `${name} high`])],
      ...entries.map(({ category, label, verdict, rows, given, precision, recall }) => [
        ...[category, label, verdict, rows, given],
        ...[precision, recall].flatMap(spread),
      ]),
    ],
  };
}
