import { basename } from 'node:path';
import { Command } from 'commander';
import type { EvaluationRequest } from '../../inference/relation-classifier.ts';
import { deviceOption, jsonOption, type ResultOptions, runOption, wholeNumber } from '../options.ts';
import { print, printJson } from '../output.ts';
import { parseInstanceReading, type ReadingOptions, withReadingOptions } from '../reading-options.ts';

export const evalCommand: Command = withReadingOptions(new Command('eval'))
  .description('score a trained model on episodes drawn from a file')
  .addOption(runOption())
  .requiredOption('--data <file>', 'instances with their relations')
  .option('--relations <file>', 'relation names and descriptions, besides those given in training')
  .option('--ways <n>', 'relations in an episode (default: as in training)', wholeNumber(2))
  .option('--shots <k>', 'support instances for each relation (default: as in training)', wholeNumber(1))
  .option('--episodes <e>', 'episodes to draw (default: as in validation)', wholeNumber(2, 1_000_000))
  .option('--include-trained', 'score the rows that the model has trained on as well')
  .addOption(deviceOption())
  .addOption(jsonOption())
  .action(async (options: EvaluationRequest & ResultOptions & ReadingOptions) => {
    const { evaluateRaps } = await import('../../inference/relation-classifier.ts');
    const { describeScore } = await import('../../models/raps/evaluation.ts');
    const metrics = await evaluateRaps({ ...options, reading: await parseInstanceReading(options) });
    await (options.json ? printJson(metrics) : print(describeScore(basename(options.data), metrics.results.eval)));
  });
