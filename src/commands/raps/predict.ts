import { Command } from 'commander';
import type { PredictionRequest } from '../../experiments/raps/inference.ts';
import { deviceOption, runOption } from '../options.ts';
import { print } from '../output.ts';

export const predictCommand: Command = new Command('predict')
  .description('give each instance one of the relations of a support set, as JSON lines')
  .addOption(runOption())
  .requiredOption('--support <file>', "a few instances of each relation, in FewRel's format")
  .requiredOption('--input <file>', 'the instances to classify, or - for stdin')
  .option('--relations <file>', 'relation names and descriptions, besides those given in training')
  .addOption(deviceOption())
  .action(async (options: PredictionRequest) => {
    const { predictRaps } = await import('../../experiments/raps/inference.ts');
    for await (const prediction of predictRaps(options)) await print(JSON.stringify(prediction));
  });
