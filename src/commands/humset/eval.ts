import { basename } from 'node:path';
import { Command } from 'commander';
import type { EvaluationRequest } from '../../inference/tagging.ts';
import { deviceOption, int8Option, jsonOption, type ResultOptions, runOption } from '../options.ts';
import { print, printJson } from '../output.ts';
import { parseLabelReading, type ReadingOptions, withReadingOptions } from '../reading-options.ts';
import { encoderOption, modelOption, textOption } from './model-options.ts';

export const evalCommand: Command = withReadingOptions(new Command('eval'))
  .description('score a trained model on a labelled file, with its saved thresholds')
  .addOption(runOption())
  .requiredOption('--data <file>', 'labelled rows')
  .option('--include-trained', 'score the rows that the model has trained on as well')
  .addOption(modelOption())
  .addOption(encoderOption())
  .addOption(textOption())
  .addOption(int8Option())
  .addOption(deviceOption())
  .addOption(jsonOption())
  .action(async (options: EvaluationRequest & ResultOptions & ReadingOptions) => {
    const { evaluateHumset } = await import('../../inference/tagging.ts');
    const { scoreTable } = await import('./score-tables.ts');
    const { outcomes, ...metrics } = await evaluateHumset({ ...options, reading: await parseLabelReading(options) });
    if (options.json) return printJson(metrics);
    const { tabulateTrust } = await import('../../report/trust-table.ts');
    const { asNotedText } = await import('../../report/table-formats.ts');
    const [name, scores] = [basename(options.data), metrics.results.eval];
    await print(
      `${scoreTable(metrics.model, name, scores)}\n\n${asNotedText(tabulateTrust(outcomes, scores, `of ${name}`))}`,
    );
  });
