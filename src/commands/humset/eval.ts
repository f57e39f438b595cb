import { basename } from 'node:path';
import { Command } from 'commander';
import type { EvaluationRequest } from '../../inference/tagging.ts';
import { deviceOption, jsonOption, type ResultOptions, runOption } from '../options.ts';
import { print, printJson } from '../output.ts';
import { modelOption, textOption } from './model-options.ts';

export const evalCommand: Command = new Command('eval')
  .description('score a trained model on a labelled file, with its saved thresholds')
  .addOption(runOption())
  .requiredOption('--data <file>', 'labelled rows')
  .addOption(modelOption())
  .addOption(textOption())
  .addOption(deviceOption())
  .addOption(jsonOption())
  .action(async (options: EvaluationRequest & ResultOptions) => {
    const { evaluateHumset } = await import('../../inference/tagging.ts');
    const { scoreTable } = await import('./score-tables.ts');
    const metrics = await evaluateHumset(options);
    await (options.json
      ? printJson(metrics)
      : print(scoreTable(metrics.model, basename(options.data), metrics.results.eval)));
  });
