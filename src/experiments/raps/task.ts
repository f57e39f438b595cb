import { range, sum } from '../../collections.ts';
import type { RapsConfig } from '../../config/raps.ts';
import { readParameter } from '../../engine/parameters.ts';
import { Random } from '../../engine/random.ts';
import { type Episode, type EpisodeShape, type Relation, sampleEpisode } from '../../models/raps/episodes.ts';
import { describeScore, evaluate, type ScoredEpisodes } from '../../models/raps/evaluation.ts';
import type { Task } from '../../training/task.ts';
import type { Extractor } from './extractor.ts';
import { writeOutcomes, writeQueries } from './outcomes.ts';

/** With the batch as negatives, its episodes are drawn as one, so that each query is told from all their relations. */
function batchShape(
  { episodes, model, training }: RapsConfig,
  relations: Relation[],
): EpisodeShape & { count: number } {
  if (model.negatives !== 'batch') return { ...episodes, count: training.batch_size };
  return { ...episodes, ways: Math.min(relations.length, episodes.ways * training.batch_size), count: 1 };
}

export function sampleBatch(config: RapsConfig, relations: Relation[], step: number, seed: number): Episode[] {
  const random = new Random(seed, 'episodes', step);
  const shape = batchShape(config, relations);
  const drops = new Random(seed, 'descriptions', step);
  const rate = config.model.description_dropout;
  const read = relations.map((each) => (drops.uniform() < rate ? { ...each, text: each.nameText } : each));
  return range(shape.count).map(() => sampleEpisode(read, shape, random));
}

export interface RelationSplits {
  train: Relation[];
  validation: Relation[];
  test?: Relation[];
}

export function rapsTask(
  config: RapsConfig,
  extractor: Extractor,
  { train, validation, test }: RelationSplits,
  runFolder: string,
): Task<ScoredEpisodes, Episode> {
  const { model, parameters } = extractor;
  const { episodes: shape, evaluation } = config;
  const plan = { ...shape, episodes: evaluation.episodes, seed: evaluation.seed };
  const { count, ways, shots, queries } = batchShape(config, train);
  const sentencesPerStep = count * ways * (shots + queries);

  return {
    parameters,
    stepsPerEpoch: Math.ceil(sum(train.map((relation) => relation.sentences.length)) / sentencesPerStep),

    objective: model,
    maxLength: config.encoder.max_length,
    batch: (step, seed) => sampleBatch(config, train, step, seed),

    async evaluate(signal) {
      const results = await evaluate(
        model,
        validation,
        { ...plan, none: config.model.answers_none ? 'tune' : undefined },
        { label: 'Validating', signal },
      );
      const { accuracy, ci95 } = results.score;
      const figures: Record<string, number> = { accuracy, ci95 };
      for (const [name, weight] of model.matcher.scalars) [figures[name]] = await readParameter(weight);
      return { score: accuracy, summary: describeScore('validation', results.score), figures, results };
    },

    describeModel: (folder, { score }) => extractor.describe(folder, score.none_threshold),

    async finalResults(validated, signal) {
      const none = validated.score.none_threshold;
      const tested = test && (await evaluate(model, test, { ...plan, none }, { label: 'Testing', signal }));
      writeOutcomes(runFolder, { validation: validated.accuracies, test: tested?.accuracies });
      await writeQueries(runFolder, model, validation, evaluation.seed);
      return { validation: validated.score, test: tested?.score };
    },
  };
}
