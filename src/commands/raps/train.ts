import { join } from 'node:path';
import { Command } from 'commander';
import { packageRoot } from '../../paths.ts';
import { chooseRunFolder, configOption, type TrainingOptions, withTrainingOptions } from '../options.ts';
import { print, printJson, shellPath, suggest } from '../output.ts';

export const trainCommand: Command = withTrainingOptions(
  new Command('train')
    .description('train a model, or resume its training')
    .addOption(configOption().makeOptionMandatory()),
).action(async (options: TrainingOptions) => {
  const { loadConfig } = await import('../../config/load-config.ts');
  const { rapsSchema } = await import('../../config/raps.ts');
  const config = loadConfig('raps', rapsSchema, options.config, options.set);
  const out = chooseRunFolder('raps', options);

  const { trainRaps } = await import('../../experiments/raps/train.ts');
  const { describeScore } = await import('../../models/raps/evaluation.ts');
  const metrics = await trainRaps(config, out, options.device);
  if (options.json || !metrics.results) return printJson(metrics);
  await print(`${describeScore('validation', metrics.results.validation)}, at step ${metrics.best_step}`);
  if (metrics.results.test) await print(describeScore('test', metrics.results.test));

  const example = (file: string): string => shellPath(join(packageRoot, 'examples', 'relations', file));
  suggest('raps', [
    `predict --run ${shellPath(out)} --support ${example('support.json')} --input ${example('queries.json')}`,
    `eval --run ${shellPath(out)} --data ${example('validation.json')} --ways 5 --shots 5`,
    ...(config.encoder.init === 'random' ? ['train --config quickstart    # with a pretrained encoder'] : []),
  ]);
});
