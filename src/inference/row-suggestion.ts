// Picks rows to label next: varied ones that the model is unsure of.
import { dirname } from 'node:path';
import type { HumsetConfig } from '../config/humset.ts';
import { counted } from '../data/messages.ts';
import type { Answered } from '../data/prediction-files.ts';
import { readTexts, type TextRow } from '../data/unlabelled-text.ts';
import { Random } from '../engine/random.ts';
import { UserError } from '../errors.ts';
import { createRecovery, fingerprintRow } from '../experiments/humset/rows.ts';
import { readFileForModel } from '../experiments/humset/scored-file.ts';
import { readRowsOfSavedModel, readRunConfig } from '../experiments/trained-rows.ts';
import { isFile } from '../files.ts';
import { pickInformativeRows } from '../models/adapters/row-ranking.ts';
import type { Tags } from '../predictions.ts';
import { notice } from '../progress.ts';
import { type ChosenModel, chooseModel, LoadedModel, type ModelRequest } from './saved-model.ts';
import { listProbabilities, type PredictionRequest, tagRows } from './tagging.ts';

export interface SuggestionRequest extends PredictionRequest {
  rows: number;
}

/** All candidates are held in memory, and more than this would add little to the choice. */
const MAX_CANDIDATES = 100_000;
/** The labelled rows that candidates are compared with. */
const MAX_COMPARED = 1000;

/** The most useful first, each with its line in the input and what the model makes of it now. */
export async function* suggestRows(request: SuggestionRequest): AsyncGenerator<Answered<Tags & { line?: number }>> {
  const chosen = chooseModel(request);
  const { seen, texts } = await findLabelledRows(chosen);
  const candidates: TextRow[] = [];
  let total = 0;
  const options = { text: request.text, likelyText: chosen.parts[0].description.text, ...request.reading };
  for await (const candidate of readTexts(request.input, options)) {
    total++;
    const key = fingerprintRow(candidate);
    if (seen.has(key) || !candidate.text.trim()) continue;
    seen.add(key);
    if (candidates.push(candidate) > MAX_CANDIDATES) {
      throw new UserError(
        `${request.input} has over ${counted(MAX_CANDIDATES, 'row')} to choose from. Give a part of it.`,
      );
    }
  }
  if (candidates.length === 0) {
    throw new UserError(`${request.input} has no row that is not labelled already. Name another file with --input.`);
  }
  const leftOut =
    total > candidates.length ? ` The other ${total - candidates.length} are labelled, repeated or empty.` : '';
  notice(`Choosing from ${counted(candidates.length, 'row')}.${leftOut}`);

  using model = await LoadedModel.load(chosen, request.device);
  const compared = new Random('suggest').upTo(texts, MAX_COMPARED);
  const passages = [...candidates.map(({ text }) => text), ...compared].map((text) => model.texts.passages(text));
  const tags = await tagRows(model, passages, { label: 'Predicting' });
  const described = tags.map((own, index) => ({
    probabilities: listProbabilities(own),
    tokens: passages[index].flatMap(({ ids }) => ids),
  }));
  const labelled = described.splice(candidates.length);
  for (const index of pickInformativeRows(described, request.rows, labelled)) {
    const { row } = candidates[index];
    yield { row, answer: { line: row.line, ...tags[index] } };
  }
}

/** Where rows are picked from if no file is named: the run's training file, read as it was then. */
export function findTrainingSheet(request: ModelRequest): Pick<PredictionRequest, 'input' | 'reading'> {
  const { train, encoding, sheet } = readRunConfig<HumsetConfig>(dirname(chooseModel(request).parts[0].folder)).data;
  if (!train || !isFile(train)) {
    throw new UserError(`${request.run} has no training file to pick untagged rows from. Name a file with --input.`);
  }
  return { input: train, reading: { encoding, sheet } };
}

/** The rows that the model has trained on, and any others that its training file has labelled by now, with that file's texts. */
async function findLabelledRows({ parts }: ChosenModel): Promise<{ seen: Set<string>; texts: string[] }> {
  const runs = parts.map(({ folder }) => dirname(folder));
  const { train, encoding, sheet, ignore } = readRunConfig<HumsetConfig>(runs[0]).data;
  const labelled = await readRowsOfSavedModel(runs, createRecovery({ encoding, sheet }));
  if (!train || !isFile(train)) return { seen: labelled, texts: [] };
  const categories = parts.flatMap(({ description }) => description.categories);
  const { rows } = await readFileForModel(runs[0], train, categories, { encoding, sheet, ignore });
  return { seen: labelled.union(new Set(rows.map(fingerprintRow))), texts: rows.map(({ text }) => text) };
}
