import { Command } from 'commander';
import type { PredictionRequest } from '../../inference/tagging.ts';
import type { Tags } from '../../predictions.ts';
import { deviceOption, runOption } from '../options.ts';
import { parseLabelReading, type ReadingOptions, withReadingOptions } from '../reading-options.ts';
import { type PredictionOptions, withPredictionOptions, writePredictions } from '../write-predictions.ts';
import { modelOption, textOption } from './model-options.ts';

export const predictCommand: Command = withPredictionOptions(
  withReadingOptions(new Command('predict'))
    .description('tag each row of a file, keeping its columns')
    .addOption(runOption())
    .requiredOption('--input <file>', 'rows of text, or - for stdin'),
)
  .addOption(modelOption())
  .addOption(textOption())
  .addOption(deviceOption())
  .action(async (options: PredictionRequest & PredictionOptions & ReadingOptions) => {
    const { predictHumset } = await import('../../inference/tagging.ts');
    const { readRows } = await import('../../data/records.ts');
    const reading = await parseLabelReading(options);
    const rows = (): ReturnType<typeof readRows> => readRows(options.input, reading);
    await writePredictions({ answers: predictHumset({ ...options, reading }), cellsOf, rows }, options);
  });

function cellsOf({ labels, probabilities }: Tags): Record<string, string | number> {
  return Object.fromEntries([
    ...Object.entries(labels).map(([category, names]) => [`predicted ${category}`, names.join('; ')]),
    ...Object.entries(probabilities).flatMap(([category, byLabel]) =>
      Object.entries(byLabel).map(([label, probability]) => [`p(${category}/${label})`, probability]),
    ),
  ]);
}
