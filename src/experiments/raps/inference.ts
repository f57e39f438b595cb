import { argMax } from '../../collections.ts';
import type { RapsConfig } from '../../config/raps.ts';
import { fetchDataFile } from '../../data/datasets.ts';
import { readInstances, readRelationSet } from '../../data/fewrel.ts';
import { type DeviceChoice, type Runtime, startEngine } from '../../engine/devices.ts';
import { UserError } from '../../errors.ts';
import { checkEpisodesFit } from '../../models/raps/episodes.ts';
import { evaluate, predict, type RapsScore } from '../../models/raps/evaluation.ts';
import { Extractor } from '../../models/raps/extractor.ts';
import { notice } from '../../progress.ts';
import { bestModel } from '../../training/checkpoints.ts';
import { requireMetrics } from '../../training/run-folder.ts';
import { relationTextsIn } from './train.ts';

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

export interface PredictionRequest extends Request {
  support: string;
  input: string;
}

export interface RelationPrediction {
  relation: string;
  probabilities: Record<string, number>;
}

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
  const instances = readRelationSet(await fetchDataFile(request.data));
  checkEpisodesFit(request.data, instances, plan);

  using extractor = await loadExtractor(request);
  const relations = extractor.prepare(request.data, instances, await relationTextsIn(request.relations));
  const { score } = await evaluate(extractor.model, relations, plan, { label: 'Encoding' });
  return { task: 'raps', runtime: await startEngine(request.device), results: { eval: score } };
}

export async function* predictRaps(request: PredictionRequest): AsyncGenerator<RelationPrediction> {
  const support = readRelationSet(request.support);
  if (support.size < 2) {
    throw new UserError(`${request.support} has one relation, which every instance would get. Add at least one more.`);
  }
  for (const [id, { length }] of support) {
    if (length === 0)
      throw new UserError(`${request.support}: relation "${id}" has no instances. Add one, or remove it.`);
  }
  const instances = readInstances(request.input);

  using extractor = await loadExtractor(request);
  const relations = extractor.prepare(request.support, support, await relationTextsIn(request.relations));
  const queries = instances.map((instance) => extractor.texts.distinctSentence(instance));
  extractor.reportShortened(request.input, queries.filter((query) => query.shortened).length);
  for await (const probabilities of predict(extractor.model, relations, queries)) {
    yield {
      relation: relations[argMax(probabilities)].id,
      probabilities: Object.fromEntries(relations.map(({ id }, index) => [id, probabilities[index]])),
    };
  }
}

export async function loadExtractor({ run, device }: Request): Promise<Extractor> {
  const { status } = requireMetrics(run, 'raps');
  const { folder, weights } = bestModel(run);
  if (status !== 'finished') notice(`${run} has not finished training: using its best model so far.`);
  await startEngine(device);
  return Extractor.saved(folder, weights);
}
