import { range, sum } from '../../collections.ts';
import type { RapsConfig } from '../../config/raps.ts';
import { Random } from '../../engine/random.ts';
import { microBatches, type Task } from '../task.ts';
import { type Episode, type Relation, sampleEpisode, tokenCount } from './episodes.ts';
import { describeScore, evaluate, type RapsScore } from './evaluation.ts';
import type { Extractor } from './extractor.ts';

export function episodesOfStep(config: RapsConfig, relations: Relation[], step: number): Episode[] {
  const random = new Random(config.seed, 'episodes', step);
  return range(config.training.batch_size).map(() => sampleEpisode(relations, config.episodes, random));
}

export function rapsTask(
  config: RapsConfig,
  extractor: Extractor,
  train: Relation[],
  validation: Relation[],
): Task<RapsScore> {
  const { model, parameters } = extractor;
  const { episodes: shape, training, evaluation } = config;
  const sentencesPerStep = training.batch_size * shape.ways * (shape.shots + shape.queries);

  return {
    parameters,
    stepsPerEpoch: Math.ceil(sum(train.map((relation) => relation.sentences.length)) / sentencesPerStep),

    batch: (step) =>
      microBatches(episodesOfStep(config, train, step), training.micro_batch_tokens, tokenCount, (episodes, dropout) =>
        model.loss(episodes, dropout),
      ),

    async evaluate(signal) {
      const plan = { ...shape, episodes: evaluation.episodes, seed: evaluation.seed };
      const results = await evaluate(model, validation, plan, { label: 'Validating', signal });
      const figures: Record<string, number> = { accuracy: results.accuracy, ci95: results.ci95 };
      for (const [name, weight] of model.matcher.scalars) [figures[name]] = await weight.value.data();
      return { score: results.accuracy, summary: describeScore('validation', results), figures, results };
    },

    describeModel: (folder) => extractor.describe(folder),
    finalResults: async (results) => ({ validation: results }),
  };
}
