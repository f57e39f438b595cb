import { join } from 'node:path';
import { Command } from 'commander';
import type { Heads } from '../../config/humset.ts';
import { packageRoot } from '../../paths.ts';
import { configOption, runFolderOf, type TrainingOptions, withTrainingOptions } from '../options.ts';
import { print, printJson, shellPath, suggest } from '../output.ts';

export const trainCommand: Command = withTrainingOptions(
  new Command('train')
    .description("train the config's method: adapters, baseline, branched or joint")
    .addOption(configOption().makeOptionMandatory()),
).action((options: TrainingOptions) => trainAndPrint(options));

/** Without `heads`, trains the config's method. */
export async function trainAndPrint(options: TrainingOptions, heads?: Heads): Promise<void> {
  const { loadConfig } = await import('../../config/load-config.ts');
  const { nameModel } = await import('../../experiments/humset/stages.ts');
  const { humsetSchema } = await import('../../config/humset.ts');
  const config = loadConfig('humset', humsetSchema, options.config, options.set);
  const out = runFolderOf('humset', options);

  const { trainHumset } = await import('../../experiments/humset/train.ts');
  const { experimentTables } = await import('./score-tables.ts');
  const metrics = await trainHumset(config, nameModel(config, heads), out, options.device);
  if (options.json) return printJson(metrics);
  await print(experimentTables(metrics));

  const example = shellPath(join(packageRoot, 'examples', 'humset', 'new.jsonl'));
  suggest('humset', [
    `predict --run ${shellPath(out)} --input ${(metrics.identity.data as { text: string }).text === 'excerpt' ? example : 'FILE'}`,
    ...(config.encoder.init === 'random'
      ? ['fuse --heads multi --config quickstart    # with a pretrained encoder']
      : []),
  ]);
}
