import { Command, InvalidArgumentError, Option } from 'commander';
import type { ExtractionRequest } from '../../inference/extraction.ts';
import { deviceOption, int8Option, runOption } from '../options.ts';
import { parseInstanceReading, type ReadingOptions, withReadingOptions } from '../reading-options.ts';
import { type PredictionOptions, withPredictionOptions, writePredictions } from '../write-predictions.ts';
import { withSupportOptions } from './support-options.ts';

export const extractCommand: Command = withPredictionOptions(
  withSupportOptions(withReadingOptions(new Command('extract')))
    .description('find entities in plain text, and write the relations between them as triples')
    .addOption(runOption('the run folder, or an exported one'))
    .requiredOption('--input <file>', 'a document, a folder of documents, rows of text, or - for stdin'),
)
  .option('--text <column>', 'the column of --input that holds the text')
  .option('--names <file>', 'the entities to find, in place of a model')
  .addOption(
    new Option('--entity-model <id>', 'a hub id or a folder (default: dslim/bert-base-NER)').conflicts('names'),
  )
  .option('--min-score <p>', 'leave out triples with a lower score', parseProbability)
  .addOption(int8Option())
  .addOption(deviceOption())
  .action(async (options: ExtractionRequest & PredictionOptions & ReadingOptions) => {
    const { extractTriples } = await import('../../inference/extraction.ts');
    const answers = extractTriples({ ...options, reading: await parseInstanceReading(options) });
    await writePredictions(
      {
        answers,
        cellsOf: (triple) => ({ ...triple, score: Number(triple.score.toFixed(3)) }),
        emptyHeader: ['head', 'relation', 'tail', 'score', 'sentence'],
      },
      options,
    );
  });

function parseProbability(text: string): number {
  const value = Number.parseFloat(text);
  if (value === Number(text) && value >= 0 && value <= 1) return value;
  throw new InvalidArgumentError('Give a number from 0 to 1.');
}
