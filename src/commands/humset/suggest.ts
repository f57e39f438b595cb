import { Command } from 'commander';
import type { SuggestionRequest } from '../../inference/row-suggestion.ts';
import { deviceOption, runOption, wholeNumber } from '../options.ts';
import { parseLabelReading, type ReadingOptions, withReadingOptions } from '../reading-options.ts';
import { type PredictionOptions, withPredictionOptions, writePredictions } from '../write-predictions.ts';
import { encoderOption, modelOption, textOption } from './model-options.ts';
import { listLabelCells, readInputAgain } from './tag-output.ts';

export const suggestCommand: Command = withPredictionOptions(
  withReadingOptions(new Command('suggest'))
    .description('pick rows to label next: varied ones that the model is unsure of')
    .addOption(runOption())
    .option('--input <file>', "rows of text, reports, or - for stdin (default: the training file's untagged rows)")
    .option('--rows <count>', 'how many to pick', wholeNumber(1), 100),
)
  .addOption(modelOption())
  .addOption(encoderOption())
  .addOption(textOption())
  .addOption(deviceOption())
  .action(async (given: Omit<SuggestionRequest & PredictionOptions, 'input'> & ReadingOptions & { input?: string }) => {
    const { findTrainingSheet, suggestRows } = await import('../../inference/row-suggestion.ts');
    const source = given.input === undefined ? findTrainingSheet(given) : { input: given.input };
    const options = { ...given, input: source.input };
    const reading = { ...source.reading, ...(await parseLabelReading(given)) };
    await writePredictions(
      {
        answers: suggestRows({ ...options, reading }),
        cellsOf: (answer) => ({ ...(answer.line && { line: answer.line }), ...listLabelCells(answer) }),
        rows: await readInputAgain(options.input, reading),
      },
      options,
    );
  });
