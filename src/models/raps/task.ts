import { range, sum } from '../../collections.ts';
import type { RapsConfig } from '../../config/raps.ts';
import { Random } from '../../engine/random.ts';
import { microBatches, type Task } from '../task.ts';
import { type Episode, type Relation, sampleEpisode, tokenCount } from './episodes.ts';
import { describeScore, evaluate, type ScoredEpisodes } from './evaluation.ts';
import type { Extractor } from './extractor.ts';
import { writeOutcomes, writeQueries } from './outcomes.ts';

export function episodesOfStep(config: RapsConfig, relations: Relation[], step: number): Episode[] {
  const random = new Random(config.seed, 'episodes', step);
  return range(config.training.batch_size).map(() => sampleEpisode(relations, config.episodes, random));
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
): Task<ScoredEpisodes> {
  const { model, parameters } = extractor;
  const { episodes: shape, training, evaluation } = config;
  const plan = { ...shape, episodes: evaluation.episodes, seed: evaluation.seed };
  const sentencesPerStep = training.batch_size * shape.ways * (shape.shots + shape.queries);

  return {
    parameters,
    stepsPerEpoch: Math.ceil(sum(train.map((relation) => relation.sentences.length)) / sentencesPerStep),

    batch: (step) =>
      microBatches(episodesOfStep(config, train, step), training.micro_batch_tokens, tokenCount, (episodes, dropout) =>
        model.loss(episodes, dropout),
      ),

    async evaluate(signal) {
      const results = await evaluate(
        model,
        validation,
        { ...plan, none: config.model.answers_none ? 'tune' : undefined },
        { label: 'Validating', signal },
      );
      const { accuracy, ci95 } = results.score;
      const figures: Record<string, number> = { accuracy, ci95 };
      for (const [name, weight] of model.matcher.scalars) [figures[name]] = await weight.value.data();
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
