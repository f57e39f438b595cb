import { Command, Option } from 'commander';
import type { Heads } from '../../config/humset.ts';
import { notice } from '../../progress.ts';
import { configOption, type TrainingOptions, withTrainingOptions } from '../options.ts';
import { trainAndPrint } from './train.ts';

const EXAMPLE = 'example';

export const fuseCommand: Command = withTrainingOptions(
  new Command('fuse')
    .description('train AdapterFusion or ScaLearn, after any adapters that are missing')
    .addOption(
      new Option('--heads <mode>', 'a fusion for each category, or one for all')
        .choices(['single', 'multi'])
        .makeOptionMandatory(),
    )
    .addOption(configOption().default(EXAMPLE)),
).action((options: TrainingOptions & { heads: Heads }, command: Command) => {
  if (command.getOptionValueSource('config') === 'default') {
    notice('No --config given: running the packaged example, a tiny random encoder on rows of keywords.');
  }
  return trainAndPrint(options, options.heads);
});
