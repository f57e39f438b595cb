import { Command } from 'commander';
import { print } from './output.ts';

export function setupCommand(): Command {
  return new Command('setup')
    .description('install the native backend (first use does this by itself)')
    .action(async () => {
      const { installNative } = await import('../engine/native/install.ts');
      await print(`The native backend is in ${await installNative()}`);
    });
}
