import { Command } from 'commander';
import { print } from './output.ts';

export function setupCommand(): Command {
  return new Command('setup')
    .description('install the native backend (first use does this by itself)')
    .option('--cuda', 'install for NVIDIA GPUs even if this machine has none, as on a login node')
    .action(async ({ cuda }: { cuda?: boolean }) => {
      const { installNative } = await import('../engine/native/install.ts');
      await print(`The native backend is in ${await installNative({ cuda, retry: true })}`);
    });
}
