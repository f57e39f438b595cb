import { Command } from 'commander';
import type { PredictionRequest } from '../../inference/relation-classifier.ts';
import type { RelationPrediction } from '../../predictions.ts';
import { deviceOption, runOption } from '../options.ts';
import { type PredictionOptions, withPredictionOptions, writePredictions } from '../write-predictions.ts';

export const predictCommand: Command = withPredictionOptions(
  new Command('predict')
    .description('give each instance one of the relations of a support set, keeping its columns')
    .addOption(runOption())
    .requiredOption('--support <file>', 'a few instances of each relation')
    .requiredOption('--input <file>', 'the instances to classify, or - for stdin'),
)
  .option('--relations <file>', 'relation names and descriptions, besides those given in training')
  .option('--always-answer', 'pick a relation even where the model would answer "none"')
  .addOption(deviceOption())
  .action(async (options: PredictionRequest & PredictionOptions) => {
    const { predictRaps } = await import('../../inference/relation-classifier.ts');
    const { instanceRows } = await import('../../data/relations.ts');
    await writePredictions(
      { answers: predictRaps(options), cellsOf, rows: () => instanceRows(options.input) },
      options,
    );
  });

function cellsOf({ relation, probabilities }: RelationPrediction): Record<string, string | number> {
  const columns = Object.entries(probabilities).map(([name, probability]) => [`p(${name})`, probability]);
  return { 'predicted relation': relation, ...Object.fromEntries(columns) };
}
