import { argMax, groupsOfStream, sum } from '../collections.ts';
import type { RapsConfig } from '../config/raps.ts';
import { fetchDataFile } from '../data/datasets.ts';
import { instanceOf } from '../data/instances.ts';
import type { Answered } from '../data/prediction-files.ts';
import { instanceRows, type RelationSet, readRelationSet } from '../data/relations.ts';
import { type DeviceChoice, type Runtime, startEngine } from '../engine/devices.ts';
import { UserError } from '../errors.ts';
import { relationTextsIn } from '../experiments/raps/data.ts';
import { Extractor } from '../experiments/raps/extractor.ts';
import { checkEpisodesFit } from '../models/raps/episodes.ts';
import { evaluate, predictorOf, type RapsScore } from '../models/raps/evaluation.ts';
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

export interface EvaluationRequest extends Request {
  data: string;
  ways?: number;
  shots?: number;
  episodes?: number;
}

export interface Answering {
  relations?: string;
  /** Picks a relation even where the model would answer "none". */
  alwaysAnswer?: boolean;
}

export interface PredictionRequest extends Request, Answering {
  support: string;
  input: string;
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
  const set = await readRelationSet(await fetchDataFile(request.data));
  checkEpisodesFit(request.data, set.instances, plan);

  using extractor = await loadExtractor(request);
  const relations = extractor.prepare(request.data, set, await relationTextsIn(request.relations));
  const none = extractor.settings.none_threshold;
  const { score } = await evaluate(extractor.model, relations, { ...plan, none }, { label: 'Encoding' });
  return { task: 'raps', runtime: await startEngine(request.device), results: { eval: score } };
}

export async function* predictRaps(request: PredictionRequest): AsyncGenerator<Answered<RelationPrediction>> {
  const support = await readRelationSet(request.support);
  using extractor = await loadExtractor(request);
  const classify = await classifierOf(extractor, request.support, support, request);
  let shortened = 0;
  for await (const rows of groupsOfStream(instanceRows(request.input), QUERIES_AT_ONCE, () => 1)) {
    const queries = rows.map((row) => extractor.texts.sentence(instanceOf(row)));
    shortened += queries.filter((query) => query.shortened).length;
    const answers = await classify(queries);
    yield* rows.map((row, index) => ({ row, answer: answers[index] }));
  }
  extractor.reportShortened(request.input, shortened);
}

/** `path` names the support set in messages. */
export async function classifierOf(
  extractor: Extractor,
  path: string,
  support: RelationSet,
  { relations: textsFile, alwaysAnswer }: Answering,
): Promise<(queries: Text[]) => Promise<RelationPrediction[]>> {
  const threshold = alwaysAnswer ? undefined : extractor.settings.none_threshold;
  if (support.instances.size < 2 && threshold === undefined) {
    throw new UserError(`${path} has one relation, which every instance would get. Add at least one more.`);
  }
  const relations = extractor.prepare(path, support, await relationTextsIn(textsFile));
  const predict = await predictorOf(extractor.model, relations);
  return async (queries) =>
    (await predict(queries)).map((scores) => {
      const best = argMax(scores);
      const odds = Array.from(scores, (score) => Math.exp(score - scores[best]));
      const total = sum(odds);
      return {
        relation: scores[best] < (threshold ?? -Infinity) ? NONE : relations[best].id,
        probabilities: Object.fromEntries(relations.map(({ id }, index) => [id, odds[index] / total])),
      };
    });
}

export async function loadExtractor({ run, device }: Request): Promise<Extractor> {
  const { status } = requireMetrics(run, 'raps');
  const { folder, weights } = bestModel(run);
  if (status !== 'finished') notice(`${run} has not finished training: using its best model so far.`);
  await startEngine(device);
  return Extractor.saved(folder, weights);
}
