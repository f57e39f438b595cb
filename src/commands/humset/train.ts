import { basename, extname, join } from 'node:path';
import { Command } from 'commander';
import type { Heads } from '../../config/humset.ts';
import { UserError } from '../../errors.ts';
import { packageRoot } from '../../paths.ts';
import { chooseRunFolder, configOption, type TrainingOptions, withTrainingOptions } from '../options.ts';
import { print, printJson, shellPath, suggest } from '../output.ts';

interface Options extends Omit<TrainingOptions, 'config'> {
  config?: string;
  labels?: string;
}

export const trainCommand: Command = withTrainingOptions(
  new Command('train')
    .description("train a tagger on a file of labelled rows, on a list of labels, or by a config's method")
    .argument('[file]', 'labelled rows')
    .option('--labels <file>', 'the names of the labels, and what they mean')
    .addOption(configOption()),
).action((file: string | undefined, { labels, config, set = [], ...options }: Options) => {
  const source = file ?? labels;
  if (!source && !config) {
    throw new UserError('Name what to train on: a FILE of labelled rows, --labels FILE, or --config FILE.');
  }
  // The recommended config has example rows, which a list of labels replaces.
  const train = file ? [`data.train=${file}`] : config ? [] : ['data.train=null'];
  const out =
    options.out ?? (source && !config ? join('runs', `humset-${basename(source, extname(source))}`) : undefined);
  const overrides = [...train, ...(labels ? [`data.label_file=${labels}`] : []), ...set];
  return trainAndPrint({ ...options, config: config ?? 'recommended', set: overrides, out });
});

/** Without `heads`, trains the config's method. */
export async function trainAndPrint(options: TrainingOptions, heads?: Heads): Promise<void> {
  const { loadConfig } = await import('../../config/load-config.ts');
  const { nameModel } = await import('../../experiments/humset/stages.ts');
  const { humsetSchema } = await import('../../config/humset.ts');
  const config = loadConfig('humset', humsetSchema, options.config, options.set);
  const out = chooseRunFolder('humset', options);

  const { trainHumset } = await import('../../experiments/humset/train.ts');
  const { describeExperiment } = await import('./score-tables.ts');
  const metrics = await trainHumset(config, nameModel(config, heads), out, options.device);
  if (options.json) return printJson(metrics);
  await print(describeExperiment(out, metrics));

  const run = `--run ${shellPath(out)}`;
  const examples = join(packageRoot, 'examples');
  const input = config.data.train?.startsWith(examples) ? shellPath(join(examples, 'humset', 'new.jsonl')) : 'FILE';
  if (config.encoder.init === 'random') {
    return suggest('humset', [
      `report ${shellPath(out)}`,
      'fuse --heads multi --config quickstart    # with a pretrained encoder',
    ]);
  }
  suggest('humset', [
    `predict ${run} --input ${input} --out tagged.xlsx`,
    `report ${shellPath(out)}`,
    ...(config.data.train ? [`review ${run} --out review.xlsx    # labels that may be wrong`] : []),
    input === 'FILE' && config.data.train
      ? `suggest ${run} --out next.xlsx    # untagged rows to label next; --input picks from another file`
      : `suggest ${run} --input ${input} --out next.xlsx    # rows to label next`,
  ]);
}
