import { type Command, Option } from 'commander';
import type { Heads } from '../../config/humset.ts';
import { type CheckOptions, checkCommand, printCheck } from '../print-check.ts';

export const humsetCheckCommand: Command = checkCommand()
  .addOption(new Option('--heads <mode>', 'time `fuse` instead of `train`').choices(['single', 'multi']))
  .action(async (options: CheckOptions & { heads?: Heads }) => {
    const { loadConfig } = await import('../../config/load-config.ts');
    const { nameModel } = await import('../../experiments/humset/stages.ts');
    const { humsetSchema } = await import('../../config/humset.ts');
    const config = loadConfig('humset', humsetSchema, options.config, options.set);
    const { checkHumset } = await import('../../experiments/humset/check.ts');
    await printCheck(await checkHumset(config, nameModel(config, options.heads), options.device), 'label', options);
  });
