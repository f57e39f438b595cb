import { Command } from 'commander';
import type { SuggestionRequest } from '../../inference/row-suggestion.ts';
import { deviceOption, runOption, wholeNumber } from '../options.ts';
import { parseLabelReading, type ReadingOptions, withReadingOptions } from '../reading-options.ts';
import { type PredictionOptions, withPredictionOptions, writePredictions } from '../write-predictions.ts';
import { encoderOption, modelOption, textOption } from './model-options.ts';
import { listLabelCells, readInputAgain } from './tag-output.ts';

export const suggestCommand: Command = withPredictionOptions(
  withReadingOptions(new Command('suggest'))
    .description('pick rows to label next: those that the model is least sure of')
    .addOption(runOption())
    .requiredOption('--input <file>', 'rows of text, a report, a folder of reports, or - for stdin')
    .option('--rows <count>', 'how many to pick', wholeNumber(1), 100),
)
  .addOption(modelOption())
  .addOption(encoderOption())
  .addOption(textOption())
  .addOption(deviceOption())
  .action(async (options: SuggestionRequest & PredictionOptions & ReadingOptions) => {
    const { suggestRows } = await import('../../inference/row-suggestion.ts');
    const reading = await parseLabelReading(options);
    await writePredictions(
      {
        answers: suggestRows({ ...options, reading }),
        cellsOf: (answer) => ({ ...(answer.line && { line: answer.line }), ...listLabelCells(answer) }),
        rows: await readInputAgain(options.input, reading),
      },
      options,
    );
  });
