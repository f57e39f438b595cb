import { sum } from '../../collections.ts';
import type { RapsConfig } from '../../config/raps.ts';
import { readParameter } from '../../engine/parameters.ts';
import type { Episode, Relation } from '../../models/raps/episodes.ts';
import { describeScore, evaluate, type ScoredEpisodes } from '../../models/raps/evaluation.ts';
import { pickNoneRule } from '../../models/raps/none.ts';
import type { Task } from '../../training/task.ts';
import type { Extractor } from './extractor.ts';
import { writeOutcomes, writeQueries } from './outcomes.ts';
import { findBatchShape, sampleBatch } from './sampling.ts';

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
  const { count, ways, shots, queries } = findBatchShape(config, train);
  const sentencesPerStep = count * ways * (shots + queries);

  return {
    parameters,
    stepsPerEpoch: Math.ceil(sum(train.map((relation) => relation.sentences.length)) / sentencesPerStep),

    objective: model,
    maxLength: config.encoder.max_length,
    batch: (step, seed) => sampleBatch(config, extractor.texts, train, step, seed),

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

    describeModel: (folder, { score }) => extractor.describe(folder, pickNoneRule(score)),

    async finalResults(validated, signal) {
      const none = pickNoneRule(validated.score);
      const tested = test && (await evaluate(model, test, { ...plan, none }, { label: 'Testing', signal }));
      writeOutcomes(runFolder, { validation: validated.accuracies, test: tested?.accuracies });
      await writeQueries(runFolder, model, validation, evaluation.seed);
      return { validation: validated.score, test: tested?.score };
    },
  };
}
