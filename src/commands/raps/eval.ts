import { basename } from 'node:path';
import { Command, Option } from 'commander';
import type { EvaluationRequest } from '../../inference/relation-scores.ts';
import { deviceOption, int8Option, jsonOption, type ResultOptions, runOption, wholeNumber } from '../options.ts';
import { print, printJson } from '../output.ts';
import { parseInstanceReading, type ReadingOptions, withReadingOptions } from '../reading-options.ts';

interface EvalOptions extends EvaluationRequest, ResultOptions, ReadingOptions {
  descriptionsOnly?: boolean;
}

const EPISODE_OPTIONS = ['ways', 'shots', 'episodes'];

export const evalCommand: Command = withReadingOptions(new Command('eval'))
  .description('score a trained model on a file: in episodes drawn from it, or with your support set')
  .addOption(runOption())
  .requiredOption('--data <file>', 'instances with their relations')
  .addOption(new Option('--support <file>', 'score this support set, as predict uses it').conflicts(EPISODE_OPTIONS))
  .option('--relations <file>', 'relation names and descriptions, besides those given in training')
  .addOption(
    new Option('--descriptions-only', 'score --relations, as predict uses it without --support').conflicts([
      ...EPISODE_OPTIONS,
      'support',
    ]),
  )
  .option('--ways <n>', 'relations in an episode (default: as in training)', wholeNumber(2))
  .option('--shots <k>', 'support instances for each relation, or 0 (default: as in training)', wholeNumber(0))
  .option('--episodes <e>', 'episodes to draw (default: as in validation)', wholeNumber(2, 1_000_000))
  .option('--include-trained', 'score the rows that the model has trained on as well')
  .addOption(int8Option())
  .addOption(deviceOption())
  .addOption(jsonOption())
  .action(async (options: EvalOptions) => {
    const { evaluateEpisodes, evaluateSupport } = await import('../../inference/relation-scores.ts');
    const request = { ...options, reading: await parseInstanceReading(options) };
    const file = basename(options.data);
    if (options.support || options.descriptionsOnly) {
      const { formatSupportScore } = await import('./support-tables.ts');
      const metrics = await evaluateSupport(request);
      return options.json ? printJson(metrics) : print(formatSupportScore(file, metrics.results.eval));
    }
    const { describeScore } = await import('../../models/raps/evaluation.ts');
    const metrics = await evaluateEpisodes(request);
    return options.json ? printJson(metrics) : print(describeScore(file, metrics.results.eval));
  });
