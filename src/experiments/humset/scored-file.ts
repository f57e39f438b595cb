// The rows of a file that a trained model is scored on.
import type { HumsetConfig } from '../../config/humset.ts';
import type { LabelReading } from '../../config/reading.ts';
import { fetchDataFile } from '../../data/datasets.ts';
import { type LabelledFile, type LabelledRow, readLabelledFile } from '../../data/labelled-text.ts';
import type { Category } from '../../models/adapters/categories.ts';
import { notice } from '../../progress.ts';
import { leaveOutTrained } from '../splitting.ts';
import { INCLUDE_TRAINED, readRowsOfSavedModel, readRunConfig } from '../trained-rows.ts';
import { createRecovery, describeFile, fingerprintRow } from './rows.ts';

export interface ScoredFileRequest {
  data: string;
  reading?: LabelReading;
  /** Scores the rows that the model has trained on as well. */
  includeTrained?: boolean;
}

/** Reads a file with a model's categories, and its labels as the model's own training file wrote them. */
export async function readFileForModel(
  run: string,
  path: string,
  categories: Category[],
  reading: LabelReading = {},
): Promise<LabelledFile> {
  const { text, labels, separator, blank_rows, repeated_texts } = readRunConfig<HumsetConfig>(run).data;
  const options = { likelyText: text, labels, separator, blank_rows, repeated_texts, ...reading };
  const names = categories.map(({ name }) => name);
  const file = await readLabelledFile(await fetchDataFile(path), { ...options, categories: names }, categories);
  notice(describeFile(file, 'briefly'));
  return file;
}

/** `runs` are the run folders of the model's parts. */
export async function readScoredRows(
  runs: string[],
  categories: Category[],
  { data, reading = {}, includeTrained }: ScoredFileRequest,
): Promise<LabelledRow[]> {
  const { rows } = await readFileForModel(runs[0], data, categories, reading);
  if (includeTrained) return rows;
  const trained = await readRowsOfSavedModel(runs, createRecovery(reading, data));
  return leaveOutTrained(data, rows, (row) => trained.has(fingerprintRow(row)), INCLUDE_TRAINED);
}
