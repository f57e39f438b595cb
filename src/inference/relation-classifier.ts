// Loads a RAPS run with the relations to look for, and classifies pairs of entities.
import { z } from 'zod';
import { groupsOfStream, mapAhead } from '../collections.ts';
import type { InstanceReading } from '../config/reading.ts';
import type { Answered } from '../data/prediction-files.ts';
import { type Query, type QueryTally, readQueries } from '../data/queries.ts';
import { type RelationSet, type RelationText, readRelationSet } from '../data/relations.ts';
import type { DeviceChoice } from '../engine/devices.ts';
import { startForInference, useInt8 } from '../engine/onnx/int8.ts';
import { fromFile, type Tables, withTables } from '../engine/parameters.ts';
import { UserError } from '../errors.ts';
import { relationTextsIn } from '../experiments/raps/data.ts';
import { Extractor } from '../experiments/raps/extractor.ts';
import { listSpellingWarnings } from '../experiments/raps/findings.ts';
import type { Watch } from '../models/encoder/batches.ts';
import { forNoExamples, NONE, pickNoneRule } from '../models/raps/none.ts';
import { SupportSet } from '../models/raps/support-set.ts';
import type { Sentence, Text } from '../models/raps/texts.ts';
import type { RelationPrediction } from '../predictions.ts';
import { notice } from '../progress.ts';
import { bestModel, type SavedModel } from '../training/checkpoints.ts';
import { requireMetrics } from '../training/run-folder.ts';
import { openExported } from './exported-folder.ts';

export interface Request {
  run: string;
  relations?: string;
  device: DeviceChoice;
  /** Runs the model with weights of 8 bits. */
  int8?: boolean;
}

export interface SupportRequest extends Request {
  support?: string;
  reading?: InstanceReading;
  /** Picks a relation even where the model would answer "none". */
  alwaysAnswer?: boolean;
}

export interface PredictionRequest extends SupportRequest {
  input: string;
}

/** The relations to look for: those that have `examples`, or without any, all that have `texts`. */
export interface Sought {
  /** What messages call them. */
  path: string;
  examples?: RelationSet;
  texts: [string, RelationText][];
}

/** A row that could not be read has an `error`, and null for its relation and each number. */
export interface RowPrediction extends Pick<RelationPrediction, 'declined'> {
  relation: string | null;
  probabilities: Record<string, number | null>;
  score?: number | null;
  error?: string;
}

/** Enough to sort into full batches of similar length, and few enough that memory stays flat. */
export const QUERIES_AT_ONCE = 1024;
export const TRAIN_RECOMMENDED = 'Train a model that does with: raps train --config recommended';

export async function* predictRaps(
  request: PredictionRequest,
  tally: QueryTally,
): AsyncGenerator<Answered<RowPrediction>> {
  const sought = await readSought(request);
  using extractor = await loadExtractor(request);
  const support = await encodeSupport(extractor, sought, request.alwaysAnswer);
  const ids = support.relations.map(({ id }) => id);
  const unanswered = {
    relation: null,
    ...(ids.includes(NONE) && { declined: false }),
    probabilities: Object.fromEntries(ids.map((id) => [id, null])),
    ...(extractor.model.matcher.checksDirection && { score: null }),
  };
  let shortened = 0;
  async function* tokenised(): AsyncGenerator<Query & { text?: Sentence }> {
    for await (const query of readQueries(request.input, request.reading)) {
      const text = query.instance && extractor.texts.sentence(query.instance);
      if (text?.shortened) shortened++;
      yield { ...query, text };
    }
  }
  const groups = groupsOfStream(tokenised(), QUERIES_AT_ONCE, () => 1);
  const classified = mapAhead(groups, async (queries) => {
    const texts = queries.flatMap(({ text }) => text ?? []);
    return { queries, answers: await classify(extractor, support, texts) };
  });
  for await (const { queries, answers } of classified) {
    let answered = 0;
    for (const [index, query] of queries.entries()) {
      tally.add(query);
      const answer = query.instance ? answers[answered++] : { ...unanswered, error: query.error };
      yield { row: query.row, answer, ahead: queries.length - 1 - index };
    }
  }
  extractor.reportShortened(request.input, shortened);
}

export async function readSought({ support, relations, reading }: SupportRequest): Promise<Sought> {
  const path = support ?? relations;
  if (!path) throw new UserError('Say what to look for: examples as --support, or descriptions as --relations.');
  const examples = support ? await readRelationSet(support, reading) : undefined;
  return { path, examples, texts: await relationTextsIn(relations, reading) };
}

export async function encodeSupport(extractor: Extractor, sought: Sought, alwaysAnswer = false): Promise<SupportSet> {
  const { path, examples, texts } = sought;
  const { matcher } = extractor.model;
  const trained = alwaysAnswer ? undefined : pickNoneRule(extractor.settings);
  const rule = examples ? trained : forNoExamples(trained);
  if (!examples && (!matcher.usesRelations || (trained && !rule))) {
    throw new UserError(`This model does not work from descriptions alone. ${TRAIN_RECOMMENDED}`);
  }
  const instances = new Map(examples?.instances ?? texts.map(([id]) => [id, []]));
  if (instances.size === 0) throw new UserError(`${path} has no relation to look for. Add at least one.`);
  for (const warning of listSpellingWarnings([...instances.keys()])) notice(`Warning: ${warning}`);
  // The examples of no relation are one more candidate.
  if (examples?.unrelated?.length) instances.set(NONE, examples.unrelated);
  if (instances.size < 2 && !rule) {
    throw new UserError(`${path} has one relation, which every instance would get. Add at least one more.`);
  }
  if (rule && !matcher.checksDirection) {
    notice(`This model does not tell a pair from its reverse. ${TRAIN_RECOMMENDED}`);
  }
  const relations = extractor.prepare(path, { descriptions: new Map(), ...examples, instances }, texts);
  return SupportSet.encode(extractor.model, relations, rule);
}

export async function classify(
  { model }: Extractor,
  support: SupportSet,
  queries: Text[],
  watch?: Watch,
): Promise<RelationPrediction[]> {
  const ids = support.relations.map(({ id }) => id);
  const verdicts = await support.judge(await model.encodeTexts(queries, watch));
  return verdicts.map(({ best, probabilities, objection, score }) => ({
    relation: objection ? NONE : ids[best],
    ...(ids.includes(NONE) && { declined: objection !== undefined && objection !== 'example' }),
    probabilities: Object.fromEntries(ids.map((id, way) => [id, probabilities[way]])),
    ...(model.matcher.checksDirection && { score }),
  }));
}

/** `run` may also be an exported folder. */
export async function loadExtractor({ run, device, int8 }: Request, tables: Tables = 'lean'): Promise<Extractor> {
  const exported = openExported(run, 'raps', z.object({}));
  const { folder, weights } = exported ? { folder: run, weights: exported.weights } : findBestModel(run);
  await startForInference(device, int8);
  const extractor = Extractor.saved(folder, withTables(tables, fromFile(weights)));
  if (int8 || exported?.manifest.int8) useInt8(extractor.model.weights);
  return extractor;
}

function findBestModel(run: string): SavedModel {
  const { status } = requireMetrics(run, 'raps');
  const model = bestModel(run);
  if (status !== 'finished') notice(`${run} has not finished training: using its best model so far.`);
  return model;
}
