import { argMax, groupsOfStream, sum } from '../collections.ts';
import type { RapsConfig } from '../config/raps.ts';
import type { InstanceReading } from '../config/reading.ts';
import type { Answered } from '../data/prediction-files.ts';
import { type QueryTally, readQueries } from '../data/queries.ts';
import { type RelationSet, readRelationSet } from '../data/relations.ts';
import { type DeviceChoice, type Runtime, startEngine } from '../engine/devices.ts';
import { UserError } from '../errors.ts';
import { readScoredSet, relationTextsIn, type ScoredSetRequest } from '../experiments/raps/data.ts';
import { Extractor } from '../experiments/raps/extractor.ts';
import { createPredictor, evaluate, type RapsScore } from '../models/raps/evaluation.ts';
import { NONE } from '../models/raps/none.ts';
import type { Text } from '../models/raps/texts.ts';
import type { RelationPrediction } from '../predictions.ts';
import { notice } from '../progress.ts';
import { bestModel } from '../training/checkpoints.ts';
import { requireMetrics } from '../training/run-folder.ts';

export interface Request {
  run: string;
  relations?: string;
  device: DeviceChoice;
}

export interface EvaluationRequest extends Request, ScoredSetRequest {
  ways?: number;
  shots?: number;
  episodes?: number;
}

export interface Answering {
  relations?: string;
  reading?: InstanceReading;
  /** Picks a relation even where the model would answer "none". */
  alwaysAnswer?: boolean;
}

export interface PredictionRequest extends Request, Answering {
  support: string;
  input: string;
}

/** A row that could not be read has an `error`, and null for its relation and each probability. */
export interface RowPrediction extends Pick<RelationPrediction, 'declined'> {
  relation: string | null;
  probabilities: Record<string, number | null>;
  error?: string;
}

/** Enough to sort into full batches of similar length, and few enough that memory stays flat. */
const QUERIES_AT_ONCE = 1024;

export async function evaluateRaps(
  request: EvaluationRequest,
): Promise<{ task: 'raps'; runtime: Runtime; results: { eval: RapsScore } }> {
  const trained = requireMetrics(request.run, 'raps').identity as Pick<RapsConfig, 'episodes' | 'evaluation'>;
  const {
    ways = trained.episodes.ways,
    shots = trained.episodes.shots,
    episodes = trained.evaluation.episodes,
  } = request;
  const plan = { ways, shots, episodes, queries: trained.episodes.queries, seed: trained.evaluation.seed };
  const set = await readScoredSet(request, plan);

  using extractor = await loadExtractor(request);
  const relations = extractor.prepare(request.data, set, await relationTextsIn(request.relations, request.reading));
  const none = extractor.settings.none_threshold;
  const { score } = await evaluate(extractor.model, relations, { ...plan, none }, { label: 'Encoding' });
  return { task: 'raps', runtime: await startEngine(request.device), results: { eval: score } };
}

export async function* predictRaps(
  request: PredictionRequest,
  tally: QueryTally,
): AsyncGenerator<Answered<RowPrediction>> {
  const support = await readRelationSet(request.support, request.reading);
  using extractor = await loadExtractor(request);
  const classify = await classifierOf(extractor, request.support, support, request);
  const ids = [...listCandidates(support).keys()];
  const unanswered = {
    relation: null,
    ...(ids.includes(NONE) && { declined: false }),
    probabilities: Object.fromEntries(ids.map((id) => [id, null])),
  };
  let shortened = 0;
  for await (const queries of groupsOfStream(readQueries(request.input, request.reading), QUERIES_AT_ONCE, () => 1)) {
    const texts = queries.flatMap(({ instance }) => (instance ? [extractor.texts.sentence(instance)] : []));
    shortened += texts.filter((text) => text.shortened).length;
    const answers = texts.length > 0 ? await classify(texts) : [];
    let answered = 0;
    for (const query of queries) {
      tally.add(query);
      yield { row: query.row, answer: query.instance ? answers[answered++] : { ...unanswered, error: query.error } };
    }
  }
  extractor.reportShortened(request.input, shortened);
}

/** `path` names the support set in messages. */
export async function classifierOf(
  extractor: Extractor,
  path: string,
  support: RelationSet,
  { relations: textsFile, reading, alwaysAnswer }: Answering,
): Promise<(queries: Text[]) => Promise<RelationPrediction[]>> {
  const threshold = alwaysAnswer ? undefined : extractor.settings.none_threshold;
  const candidates = listCandidates(support);
  if (candidates.size < 2 && threshold === undefined) {
    throw new UserError(`${path} has one relation, which every instance would get. Add at least one more.`);
  }
  const relations = extractor.prepare(
    path,
    { ...support, instances: candidates },
    await relationTextsIn(textsFile, reading),
  );
  const predict = await createPredictor(extractor.model, relations);
  return async (queries) =>
    (await predict(queries)).map((scores) => {
      const best = argMax(scores);
      const odds = Array.from(scores, (score) => Math.exp(score - scores[best]));
      const total = sum(odds);
      const declined = scores[best] < (threshold ?? -Infinity);
      return {
        relation: declined ? NONE : relations[best].id,
        ...(candidates.has(NONE) && { declined }),
        probabilities: Object.fromEntries(relations.map(({ id }, index) => [id, odds[index] / total])),
      };
    });
}

/** The examples of no relation are one more candidate. */
function listCandidates({ instances, unrelated = [] }: RelationSet): RelationSet['instances'] {
  return unrelated.length > 0 ? new Map([...instances, [NONE, unrelated]]) : instances;
}

export async function loadExtractor({ run, device }: Request): Promise<Extractor> {
  const { status } = requireMetrics(run, 'raps');
  const { folder, weights } = bestModel(run);
  if (status !== 'finished') notice(`${run} has not finished training: using its best model so far.`);
  await startEngine(device);
  return Extractor.saved(folder, weights);
}
