import { dirname } from 'node:path';
import { groupsOfStream, groupsWithin, mapAhead } from '../collections.ts';
import type { LabelReading } from '../config/reading.ts';
import type { Answered } from '../data/prediction-files.ts';
import { readTexts, type TextRow } from '../data/unlabelled-text.ts';
import { type DeviceChoice, type Runtime, startEngine } from '../engine/devices.ts';
import { quoted, warning } from '../experiments/data-warnings.ts';
import { type CategoryOutcomes, summariseOutcomes } from '../experiments/humset/outcomes.ts';
import { readScoredRows, type ScoredFileRequest } from '../experiments/humset/scored-file.ts';
import { unknownLabels } from '../models/adapters/categories.ts';
import { outcomesOn, Split, score } from '../models/adapters/evaluation.ts';
import { findKeyWords } from '../models/adapters/explanation.ts';
import type { Scores } from '../models/adapters/metrics.ts';
import type { ModelName } from '../models/adapters/recipes.ts';
import type { Tokens } from '../models/adapters/tagger.ts';
import type { Watch } from '../models/encoder/batches.ts';
import type { Tags } from '../predictions.ts';
import { notice } from '../progress.ts';
import { chooseModel, findModel, LoadedModel, type ModelRequest } from './saved-model.ts';

export interface TaggingRequest extends ModelRequest {
  device: DeviceChoice;
  /** The column that holds the text; by default, the one used in training. */
  text?: string;
  reading?: LabelReading;
}

export type EvaluationRequest = TaggingRequest & ScoredFileRequest;

export interface PredictionRequest extends TaggingRequest {
  input: string;
  /** Adds the words behind each label. */
  explain?: boolean;
}

export interface EvaluationMetrics {
  task: 'humset';
  model: ModelName;
  runtime: Runtime;
  results: { eval: Scores };
}

/** Enough to sort into full batches of similar length, and few enough that memory stays flat. */
const PASSAGES_AT_ONCE = 1024;
/** How much text is explained at once. Each row becomes a text for each of its words. */
const EXPLAINED_CHARACTERS = 20_000;

export async function evaluateHumset(
  request: EvaluationRequest,
): Promise<EvaluationMetrics & { outcomes: CategoryOutcomes[] }> {
  const chosen = chooseModel(request);
  using model = await LoadedModel.load(chosen, request.device);
  const categories = model.taggers.flatMap(({ tagger }) => tagger.spec.categories);
  const runs = chosen.parts.map(({ folder }) => dirname(folder));
  const rows = await readScoredRows(runs, categories, {
    ...request,
    reading: { text: request.text, ...request.reading },
  });
  const unknown = categories.flatMap((category, column) => unknownLabels(rows, column, category)).map(quoted);
  for (const line of warning('Labels that the model does not have', unknown, 'They are left out.')) notice(line);
  const split = new Split(
    rows,
    categories.map(({ name }) => name),
    model.texts,
  );
  let scores: Scores = {};
  const kept: CategoryOutcomes[] = [];
  for (const { tagger, thresholds } of model.taggers) {
    const outcomes = await outcomesOn(tagger, split, { label: 'Scoring' });
    scores = { ...scores, ...score(tagger, outcomes, thresholds) };
    kept.push(...summariseOutcomes(tagger.spec.categories, { rows, outcomes }, thresholds));
  }
  return {
    task: 'humset',
    model: chosen.name,
    runtime: await startEngine(request.device),
    results: { eval: scores },
    outcomes: kept,
  };
}

export async function* predictHumset(request: PredictionRequest): AsyncGenerator<Answered<Tags>> {
  const chosen = findModel(request);
  using model = await LoadedModel.load(chosen, request.device);
  async function* tokenised(): AsyncGenerator<TextRow & { passages: Tokens[] }> {
    const options = { text: request.text, likelyText: chosen.parts[0].description.text, ...request.reading };
    for await (const { row, text } of readTexts(request.input, options)) {
      yield { row, text, passages: model.texts.passages(text) };
    }
  }
  const groups = groupsOfStream(tokenised(), PASSAGES_AT_ONCE, ({ passages }) => passages.length || 1);
  const tagged = mapAhead(groups, async (group) => {
    const rows = group.map(({ passages }) => passages);
    return { group, answers: await tagRows(model, rows) };
  });
  for await (const { group, answers } of tagged) {
    const rows = group.map((own, index) => ({ ...own, answer: answers[index] }));
    if (request.explain) yield* addKeyWords(model, rows);
    else yield* rows.map((own, index) => ({ ...own, ahead: rows.length - 1 - index }));
  }
}

/** Gives the same rows, with the words behind each label in their answers. */
export async function* addKeyWords<Row extends { text: string; answer: Tags }>(
  model: LoadedModel,
  rows: Row[],
): AsyncGenerator<Row> {
  for (const part of groupsWithin(rows, EXPLAINED_CHARACTERS, ({ text }) => text.length)) {
    const words = await explainTags(model, part);
    yield* part.map((row, index) => ({ ...row, answer: { ...row.answer, words: words[index] } }));
  }
}

/** By row, category and label, the words behind each label that was given. */
async function explainTags(
  model: LoadedModel,
  rows: { text: string; answer: Tags }[],
): Promise<Required<Tags>['words'][]> {
  async function scoreTexts(texts: string[]): Promise<number[][]> {
    const passages = texts.map((text) => model.texts.passages(text));
    return (await tagRows(model, passages)).map(listProbabilities);
  }
  const texts = rows.map(({ text, answer: { labels, probabilities } }) => {
    const places = Object.entries(probabilities).flatMap(([category, own]) =>
      Object.keys(own).map((label) => ({ category, label })),
    );
    const given = Object.entries(labels).flatMap(([category, own]) =>
      own.map((label) => places.findIndex((place) => place.category === category && place.label === label)),
    );
    return { text, labels: given };
  });
  const words = (await findKeyWords(texts, scoreTexts)).flat().values();
  return rows.map(({ answer }) =>
    Object.fromEntries(
      Object.entries(answer.labels).map(([category, own]) => [
        category,
        Object.fromEntries(own.map((label) => [label, words.next().value ?? []])),
      ]),
    ),
  );
}

/** Those of all categories, in one list. */
export function listProbabilities({ probabilities }: Tags): number[] {
  return Object.values(probabilities).flatMap(Object.values);
}

/** A row is its passages, so an empty row has no labels. */
export async function tagRows(
  { taggers }: Pick<LoadedModel, 'taggers'>,
  rows: Tokens[][],
  watch?: Watch,
): Promise<Tags[]> {
  const answers = rows.map((): { name: string; labels: string[]; probabilities: Record<string, number> }[] => []);
  for (const { tagger, thresholds } of taggers) {
    for (const [row, byCategory] of (await tagger.highestProbabilities(rows, watch)).entries()) {
      for (const [category, { name, labels }] of tagger.spec.categories.entries()) {
        const highest = byCategory[category];
        answers[row].push({
          name,
          labels: labels.filter((_, label) => highest[label] >= thresholds[category][label]),
          probabilities: Object.fromEntries(labels.map((label, index) => [label, highest[index]])),
        });
      }
    }
  }
  return answers.map((categories) => ({
    labels: Object.fromEntries(categories.map(({ name, labels }) => [name, labels])),
    probabilities: Object.fromEntries(categories.map(({ name, probabilities }) => [name, probabilities])),
  }));
}
