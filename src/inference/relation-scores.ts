// Scores a RAPS run on a labelled file: in episodes drawn from it, or with a fixed support set.
import type { RapsConfig } from '../config/raps.ts';
import { quoteNames } from '../data/columns.ts';
import { labelKey, textKey } from '../data/labels.ts';
import type { Instance } from '../data/mentions.ts';
import { counted } from '../data/messages.ts';
import { instanceKey, type RelationSet } from '../data/relations.ts';
import { type Runtime, startEngine } from '../engine/devices.ts';
import { UserError } from '../errors.ts';
import {
  type NamedSet,
  readScoredSet,
  readTestSet,
  relationTextsIn,
  type ScoredSetRequest,
} from '../experiments/raps/data.ts';
import type { Extractor } from '../experiments/raps/extractor.ts';
import type { Watch } from '../models/encoder/batches.ts';
import { evaluate, type RapsScore } from '../models/raps/evaluation.ts';
import { NONE, pickNoneRule } from '../models/raps/none.ts';
import { keepOneRelation, type SupportScore, scoreAnswers } from '../models/raps/support-scores.ts';
import type { SupportSet } from '../models/raps/support-set.ts';
import { notice } from '../progress.ts';
import { requireMetrics } from '../training/run-folder.ts';
import { refuseExported } from './exported-folder.ts';
import {
  classify,
  encodeSupport,
  loadExtractor,
  readSought,
  type Sought,
  type SupportRequest,
} from './relation-classifier.ts';

export interface EvaluationRequest extends SupportRequest, ScoredSetRequest {
  ways?: number;
  shots?: number;
  episodes?: number;
}

export interface Evaluation<Score> {
  task: 'raps';
  runtime: Runtime;
  results: { eval: Score };
}

interface Labelled {
  instance: Instance;
  relation: string;
}

export async function evaluateEpisodes(request: EvaluationRequest): Promise<Evaluation<RapsScore>> {
  refuseExported(request.run);
  const trained = requireMetrics(request.run, 'raps').identity as Pick<RapsConfig, 'episodes' | 'evaluation' | 'model'>;
  const {
    ways = trained.episodes.ways,
    shots = trained.episodes.shots,
    episodes = trained.evaluation.episodes,
  } = request;
  if (shots === 0 && trained.model.fusion === 'none') {
    throw new UserError('This model reads no relation texts, so it needs examples. Give --shots 1 or more.');
  }
  const plan = { ways, shots, episodes, queries: trained.episodes.queries, seed: trained.evaluation.seed };
  const set = await readScoredSet(request, plan);

  using extractor = await loadExtractor(request);
  const relations = extractor.prepare(request.data, set, await relationTextsIn(request.relations, request.reading));
  const none = pickNoneRule(extractor.settings);
  const { score } = await evaluate(extractor.model, relations, { ...plan, none }, { label: 'Encoding' });
  return { task: 'raps', runtime: await startEngine(request.device), results: { eval: score } };
}

/** Gives each row of the file the answer that `predict` would. */
export async function evaluateSupport(request: EvaluationRequest): Promise<Evaluation<SupportScore>> {
  refuseExported(request.run);
  const sought = await readSought(request);
  const rows = labelRows(await readTestSet(request), sought);

  using extractor = await loadExtractor(request);
  const support = await encodeSupport(extractor, sought, request.alwaysAnswer);
  const score = await scoreSupport(extractor, support, request.data, rows, { label: 'Encoding' });
  return { task: 'raps', runtime: await startEngine(request.device), results: { eval: score } };
}

export async function scoreSupport(
  extractor: Extractor,
  support: SupportSet,
  path: string,
  rows: Labelled[],
  watch?: Watch,
): Promise<SupportScore> {
  const queries = rows.map(({ instance }) => extractor.texts.sentence(instance));
  extractor.reportShortened(path, queries.filter(({ shortened }) => shortened).length);
  const predictions = await classify(extractor, support, queries, watch);
  const answers = rows.map(({ instance, relation }, row) => ({
    pair: instanceKey(instance),
    sentence: textKey(instance.tokens.join('')),
    actual: relation,
    predicted: predictions[row].relation,
  }));
  const ids = support.relations.map(({ id }) => id).filter((id) => id !== NONE);
  return scoreAnswers(keepOneRelation(answers), ids);
}

/** A row's right answer is "none" unless its relation is sought. The support set's own rows are no test of it. */
export function labelRows(test: NamedSet, sought: Sought): Labelled[] {
  const { path } = test;
  const ids = [...(sought.examples?.instances ?? new Map(sought.texts)).keys()];
  const spellings = new Map(ids.map((id) => [labelKey(id), id]));
  const unsought = [...test.instances.keys()].filter((id) => !spellings.has(labelKey(id)));
  if (unsought.length > 0) notice(`${path}: counted as "none", as ${sought.path} lacks them: ${quoteNames(unsought)}.`);

  const known = new Set(sought.examples && listRows(sought.examples).map(({ instance }) => instanceKey(instance)));
  const all = listRows(test);
  const rows = all.filter(({ instance }) => !known.has(instanceKey(instance)));
  if (rows.length === 0) throw new UserError(`${path} has no rows but the examples of ${sought.path}. Add others.`);
  if (rows.length < all.length) {
    notice(`${path}: left out for being examples in ${sought.path}: ${counted(all.length - rows.length, 'row')}.`);
  }
  return rows.map(({ instance, relation }) => ({ instance, relation: spellings.get(labelKey(relation)) ?? NONE }));
}

function listRows({ instances, unrelated = [] }: RelationSet): Labelled[] {
  const groups: [string, Instance[]][] = [...instances, [NONE, unrelated]];
  return groups.flatMap(([relation, own]) => own.map((instance) => ({ instance, relation })));
}
