import { Command } from 'commander';
import type { ReviewRequest, SuspectLabel } from '../../inference/label-review.ts';
import { notice } from '../../progress.ts';
import { deviceOption, runOption, wholeNumber } from '../options.ts';
import { parseLabelReading, type ReadingOptions, withReadingOptions } from '../reading-options.ts';
import { type PredictionOptions, withPredictionOptions, writePredictions } from '../write-predictions.ts';
import { encoderOption, textOption } from './model-options.ts';
import { roundProbability } from './tag-output.ts';

export const reviewCommand: Command = withPredictionOptions(
  withReadingOptions(new Command('review'))
    .description('list the rows whose labels are probably wrong, the most doubtful first')
    .addOption(runOption())
    .option('--data <file>', "labelled rows (default: the run's training file)")
    .option('--rows <count>', 'the most rows to list', wholeNumber(1), 50),
)
  .addOption(encoderOption())
  .addOption(textOption())
  .addOption(deviceOption())
  .action(async (options: ReviewRequest & Omit<PredictionOptions, 'input'> & ReadingOptions) => {
    const { reviewLabels } = await import('../../inference/label-review.ts');
    const { counted } = await import('../../data/messages.ts');
    let count = 0;
    async function* answers(): ReturnType<typeof reviewLabels> {
      for await (const answered of reviewLabels({ ...options, reading: await parseLabelReading(options) })) {
        count++;
        yield answered;
      }
    }
    await writePredictions(
      { answers: answers(), cellsOf: listCells, emptyHeader: ['category', 'label', 'advice', 'probability'] },
      { ...options, input: options.run },
    );
    notice(
      count > 0
        ? `Listed ${counted(count, 'row')} to read again. The model may be the one that is wrong, so nothing was changed.`
        : 'The model agrees with the labels of every row.',
    );
  });

function listCells(suspect: SuspectLabel): Record<string, string | number> {
  return { ...suspect, probability: roundProbability(suspect.probability) };
}
