import { Command } from 'commander';
import type { PredictionRequest } from '../../experiments/humset/inference.ts';
import { deviceOption, runOption } from '../options.ts';
import { print } from '../output.ts';
import { modelOption, textOption } from './options.ts';

export const predictCommand: Command = new Command('predict')
  .description('tag each row of a file, as JSON lines')
  .addOption(runOption())
  .requiredOption('--input <file>', 'rows of text: JSON Lines, JSON, CSV or TSV, or - for stdin')
  .addOption(modelOption())
  .addOption(textOption())
  .addOption(deviceOption())
  .action(async (options: PredictionRequest) => {
    const { predictHumset } = await import('../../experiments/humset/inference.ts');
    for await (const tags of predictHumset(options)) await print(JSON.stringify(tags));
  });
