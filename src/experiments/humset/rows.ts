// From a config's data files to the rows of each split.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { HumsetConfig } from '../../config/humset.ts';
import type { LabelReading } from '../../config/reading.ts';
import { quoteNames } from '../../data/columns.ts';
import { shown } from '../../data/json.ts';
import { type LabelledFile, type LabelledRow, readLabelledFile, readRowsAsWritten } from '../../data/labelled-text.ts';
import { commonestSpellings, labelKey, textKey } from '../../data/labels.ts';
import { counted, noteRows } from '../../data/messages.ts';
import { type Category, labelsIn } from '../../models/adapters/categories.ts';
import { notice } from '../../progress.ts';
import { describeSplits, digestScored, leaveOutScored, leaveOutTrained, type Splits } from '../splitting.ts';
import { fingerprint, type Recovery, readTrainedRows, type TrainedRows } from '../trained-rows.ts';
import { readLabelsAlone } from './listed-labels.ts';
import { readOutcomes } from './outcomes.ts';
import { FOLDS, releaseLargeDocument, splitRows } from './splits.ts';

const MAX_LABELS_LISTED = 12;

export type DataPaths = Pick<HumsetConfig['data'], 'train' | 'validation' | 'test'>;

export interface ExperimentRows extends Splits<LabelledRow[]> {
  /** The training file, with its untagged rows. */
  file: LabelledFile;
  /** What the models that this one starts from have trained on. */
  inherited: TrainedRows;
  /** A digest of the validation and test rows. */
  scored: string;
  /** Whether those are other rows than the files and the split's settings give by themselves. */
  isAdjusted: boolean;
  /** Whether the model needs no rows to be held out. Then `validation` is empty unless a file is given for it. */
  crossValidates: boolean;
}

export interface RowRequest {
  /** The folders whose weights training starts from. */
  starts: string[];
  known: Category[];
  crossValidates?(file: LabelledFile): boolean;
}

export function fingerprintRow({ text }: { text: string }): string {
  return fingerprint(textKey(text));
}

/** Reads and splits the files, and says what it has read. */
export async function readExperimentRows(
  data: HumsetConfig['data'],
  paths: DataPaths,
  { starts, known, ...request }: RowRequest,
): Promise<ExperimentRows> {
  const file = paths.train ? await readLabelledFile(paths.train, data, known) : await readLabelsAlone(data);
  if (paths.train) notice(describeFile(file));
  const crossValidates = request.crossValidates?.(file) ?? false;
  const { categories, labels } = file;
  const found = categories.map((name, column) => ({ name, labels: labelsIn(file.rows, column) }));
  async function readOther(path: string): Promise<LabelledRow[]> {
    const other = await readLabelledFile(path, { ...data, categories, labels, likelyText: file.text }, [
      ...known,
      ...found,
    ]);
    notice(describeFile(other, 'briefly'));
    return other.rows;
  }

  const inherited = await readTrainedRows(starts, createRecovery(data, paths.train));
  const shares = { ...data.split, ...(paths.test && { test: 0 }) };
  const wasTrained = (row: LabelledRow): boolean => inherited.size > 0 && inherited.has(fingerprintRow(row));
  const rows = crossValidates ? releaseLargeDocument(file.rows) : file.rows;
  const parts: Splits<LabelledRow[]> = paths.validation
    ? { train: rows, validation: await readOther(paths.validation) }
    : crossValidates
      ? { train: rows, validation: [] }
      : splitRows(file.file, file.rows, shares, wasTrained);
  const test = paths.test ? await readOther(paths.test) : parts.test;

  const keepUnseen = (rows: LabelledRow[], key: 'validation' | 'test'): LabelledRow[] =>
    rows.length > 0 ? leaveOutTrained(paths[key] ?? file.file, rows, wasTrained) : rows;
  const held = { validation: keepUnseen(parts.validation, 'validation'), test: test && keepUnseen(test, 'test') };
  const scored = new Set([...held.validation, ...(held.test ?? [])].map(fingerprintRow));
  const isScored = (row: LabelledRow): boolean => scored.has(fingerprintRow(row));
  const splits = { train: paths.train ? leaveOutScored(paths.train, parts.train, isScored) : [], ...held };

  const hasDocuments = (own: LabelledRow[]): boolean => own.some((row) => row.document);
  const why = hasDocuments(file.rows) ? '' : ', as no column names documents';
  const by = hasDocuments(rows) ? 'Split by document' : `Split by text${why}`;
  if (splits.validation.length > 0)
    notice(describeSplits(paths.validation ? 'Rows' : by, splits, ({ length }) => length));
  else if (paths.train) notice(`${by}: ${FOLDS} folds to score the model, which then learns from all of them.`);
  const moved = paths.validation ? 0 : file.rows.filter(wasTrained).length;
  if (moved > 0) notice(`  The starting model has trained on ${counted(moved, 'row')}, which stay in training.`);
  const lost = parts.validation.length + (test?.length ?? 0) - splits.validation.length - (splits.test?.length ?? 0);
  return {
    ...splits,
    file,
    inherited,
    crossValidates,
    scored: digestScored(splits, (rows) => rows.map(fingerprintRow)),
    isAdjusted: moved + lost > 0 || (!paths.validation && file.notes.length > 0),
  };
}

/** What was read, in a few lines. */
export function describeFile(file: LabelledFile, length?: 'briefly'): string {
  const { rows, text, categories, unusedColumns, notes } = file;
  const describeCategory = (name: string, column: number): string => {
    const groups = Map.groupBy(
      rows.flatMap(({ labels }) => labels[column]),
      labelKey,
    );
    const listed = [...groups.values()]
      .sort((a, b) => b.length - a.length)
      .map((own) => `${commonestSpellings(own).get(labelKey(own[0]))} (${own.length})`);
    const more = listed.length > MAX_LABELS_LISTED ? `; and ${listed.length - MAX_LABELS_LISTED} more` : '';
    return `Labels of "${name}": ${listed.slice(0, MAX_LABELS_LISTED).join('; ') || 'none'}${more}`;
  };
  const negatives = rows.filter(({ labels }) => labels.every(({ length }) => length === 0));
  const details = [
    `Text: "${text}", such as ${shown(rows[0].text)}`,
    ...categories.map(describeCategory),
    ...noteRows('Examples of no label', negatives),
    ...(unusedColumns.length > 0 ? [`Not read: ${quoteNames(unusedColumns)}`] : []),
  ];
  const title = `Read ${counted(rows.length, 'row')} of ${file.file}${file.layout ? `, in ${file.layout}'s layout` : ''}.`;
  return [title, ...(length ? [] : details), ...notes].join('\n  ');
}

/** Splits an earlier run's file again, as that run did. Where the outcome may differ, every row counts as trained on. */
export function createRecovery(reading: LabelReading, train?: string): Recovery<HumsetConfig> {
  const { encoding, sheet } = reading;
  return {
    train,
    files: reading.trained_on,
    async readRows(path, run) {
      const { text, document } = run?.config.data ?? reading;
      const { rows, wasMended } = await readRowsAsWritten(path, { likelyText: text, document, encoding, sheet });
      if (!run || run.config.data.validation || wasMended) return rows.map(fingerprintRow);
      const { split, test } = run.config.data;
      const parts = splitRows(path, rows, { ...split, ...(test && { test: 0 }) });
      const isSame = test !== undefined || hasMistakes(run.folder, parts.test ?? parts.validation);
      return (isSame ? parts.train : rows).map(fingerprintRow);
    },
  };
}

/** Whether `rows` have each of the mistakes that a finished run has kept for its report. */
function hasMistakes(run: string, rows: { text: string }[]): boolean {
  if (!existsSync(join(run, 'outcomes.json'))) return true;
  const mistakes = readOutcomes(run).flatMap(({ labels }) =>
    labels.flatMap((each) => [...each.false_alarms, ...each.misses]),
  );
  return mistakes.every(({ text: excerpt }) => rows.some(({ text }) => text.startsWith(excerpt.replace(/…$/, ''))));
}
