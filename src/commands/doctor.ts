import { Command } from 'commander';
import { deviceOption, jsonOption, type ResultOptions } from './options.ts';
import { print, printJson } from './output.ts';

export function doctorCommand(): Command {
  return new Command('doctor')
    .description('show which backend and device would run, and why')
    .addOption(deviceOption())
    .addOption(jsonOption())
    .action(async (options: ResultOptions) => {
      const { startEngine } = await import('../engine/devices.ts');
      const runtime = await startEngine(options.device);
      if (options.json) return printJson(runtime);
      const { versions, ...choice } = runtime;
      for (const [key, value] of Object.entries({ ...choice, ...versions })) await print(`${key.padEnd(12)}${value}`);
    });
}
