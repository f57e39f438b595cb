import type { Command } from 'commander';
import { type CheckOptions, checkCommand, printCheck } from '../print-check.ts';

export const rapsCheckCommand: Command = checkCommand().action(async (options: CheckOptions) => {
  const { loadConfig } = await import('../../config/load-config.ts');
  const { rapsSchema } = await import('../../config/raps.ts');
  const config = loadConfig('raps', rapsSchema, options.config, options.set);
  const { checkRaps } = await import('../../experiments/raps/check.ts');
  await printCheck(await checkRaps(config, options.device), 'relation', options);
});
