import { Command } from 'commander';
import type { PredictionRequest } from '../../inference/tagging.ts';
import { deviceOption, int8Option, runOption } from '../options.ts';
import { parseLabelReading, type ReadingOptions, withReadingOptions } from '../reading-options.ts';
import { type PredictionOptions, withPredictionOptions, writePredictions } from '../write-predictions.ts';
import { encoderOption, modelOption, textOption } from './model-options.ts';
import { LabelTally, listTagCells, readInputAgain } from './tag-output.ts';

export const predictCommand: Command = withPredictionOptions(
  withReadingOptions(new Command('predict'))
    .description('tag each row of a file, keeping its columns, or each passage of documents')
    .addOption(runOption('the run folder, or an exported one'))
    .requiredOption('--input <file>', 'rows of text, a report, a folder of reports, or - for stdin'),
)
  .option('--explain', 'add the words behind each label; this takes a pass for each word')
  .addOption(modelOption())
  .addOption(encoderOption())
  .addOption(textOption())
  .addOption(int8Option())
  .addOption(deviceOption())
  .action(async (options: PredictionRequest & PredictionOptions & ReadingOptions) => {
    const { predictHumset } = await import('../../inference/tagging.ts');
    const reading = await parseLabelReading(options);
    const rows = await readInputAgain(options.input, reading);
    const tally = new LabelTally();
    const answers = tally.watch(predictHumset({ ...options, reading }));
    await writePredictions({ answers, cellsOf: listTagCells, rows }, options);
    await tally.report();
  });
