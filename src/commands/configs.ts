import { readFileSync } from 'node:fs';
import { Argument, Command } from 'commander';
import { packagedConfigs, packagedSweeps, type TaskName } from '../config/packaged.ts';
import { print } from './output.ts';

export function configsCommand(task: TaskName): Command {
  const configs = new Map([...packagedConfigs(task), ...packagedSweeps(task)]);
  return new Command('configs')
    .description('list the packaged configs and sweeps, or print one')
    .addArgument(new Argument('[name]').choices([...configs.keys()]))
    .action(async (chosen?: string) => {
      for (const [name, path] of configs) {
        const text = readFileSync(path, 'utf8');
        if (name === chosen) await print(text.trimEnd());
        // A config's first line is a comment that says what it is.
        if (!chosen) await print(`${name.padEnd(16)}${text.slice('# '.length, text.indexOf('\n'))}`);
      }
    });
}
