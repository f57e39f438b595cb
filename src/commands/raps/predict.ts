import { Command } from 'commander';
import type { Row } from '../../data/columns.ts';
import type { PredictionRequest, RowPrediction } from '../../inference/relation-classifier.ts';
import { deviceOption, int8Option, runOption } from '../options.ts';
import { parseInstanceReading, type ReadingOptions, withReadingOptions } from '../reading-options.ts';
import { type PredictionOptions, withPredictionOptions, writePredictions } from '../write-predictions.ts';
import { withSupportOptions } from './support-options.ts';

export const predictCommand: Command = withPredictionOptions(
  withSupportOptions(withReadingOptions(new Command('predict')))
    .description('give each instance one of the relations of a support set, keeping its columns')
    .addOption(runOption('the run folder, or an exported one'))
    .requiredOption('--input <file>', 'the instances to classify, or - for stdin'),
)
  .option('--always-answer', 'pick a relation even where the model would answer "none"')
  .addOption(int8Option())
  .addOption(deviceOption())
  .action(async (options: PredictionRequest & PredictionOptions & ReadingOptions) => {
    const { predictRaps } = await import('../../inference/relation-classifier.ts');
    const { readQueries, QueryTally } = await import('../../data/queries.ts');
    const reading = await parseInstanceReading(options);
    const tally = new QueryTally(options.input);
    async function* rows(): AsyncGenerator<Row> {
      for await (const { row } of readQueries(options.input, { ...reading, note: () => {} })) yield row;
    }
    await writePredictions({ answers: predictRaps({ ...options, reading }, tally), cellsOf, rows }, options);
    tally.report();
  });

function cellsOf({ relation, probabilities, declined, score, error }: RowPrediction): Record<string, unknown> {
  const columns = Object.entries(probabilities).map(([name, probability]) => [`p(${name})`, probability]);
  return {
    'predicted relation': relation,
    ...Object.fromEntries(columns),
    ...(declined !== undefined && { declined }),
    ...(score !== undefined && { score }),
    error,
  };
}
