import { basename, extname, join } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { TaskName } from '../config/packaged.ts';
import { DEVICE_NAMES, type DeviceChoice } from '../engine/device-choice.ts';

export interface DeviceOptions {
  device: DeviceChoice;
}

export interface ResultOptions extends DeviceOptions {
  json?: boolean;
}

export interface TrainingOptions extends ResultOptions {
  config: string;
  out?: string;
  set?: string[];
}

export function deviceOption(): Option {
  return new Option('--device <name>', 'where to compute').choices(DEVICE_NAMES).default('auto');
}

/** Adds --compile and --no-compile to a command that has --device, and folds them into its `device` option. */
export function withCompileOptions(command: Command): Command {
  if (!command.options.some(({ long }) => long === '--device')) return command;
  return command
    .option('--compile', 'compile each step with XLA (the default on an NVIDIA GPU)')
    .option('--no-compile', 'run operations one by one')
    .hook('preAction', () => {
      const { device: name, compile } = command.opts();
      command.setOptionValue('device', { name, compile });
    });
}

export function runOption(description = 'the run folder'): Option {
  return new Option('--run <dir>', description).makeOptionMandatory();
}

export function int8Option(): Option {
  return new Option(
    '--int8',
    'compute in 8 bits on a CPU: faster on large files, but answers near a threshold may change',
  );
}

export function jsonOption(): Option {
  return new Option('--json', 'print the metrics as JSON');
}

export function configOption(): Option {
  return new Option('--config <file>', 'a YAML file, or the name of a packaged config');
}

export function setOption(): Option {
  return new Option('--set <key.path=value>', 'change a setting; may be repeated').argParser(collect);
}

/** `--encoding` and `--sheet` are short for the `--set` of their keys. */
export function withFileOptions(command: Command): Command {
  for (const key of ['encoding', 'sheet']) {
    command.on(`option:${key}`, (value: string) =>
      command.setOptionValue('set', collect(`data.${key}=${value}`, command.getOptionValue('set'))),
    );
  }
  return command
    .option('--encoding <name>', 'the encoding of text files, such as windows-1252 (default: UTF-8)')
    .option('--sheet <name>', 'the sheet of a workbook');
}

export function withTrainingOptions(command: Command): Command {
  return withFileOptions(command)
    .option('--out <dir>', 'the run folder (default: runs/PROGRAM-CONFIG)')
    .addOption(setOption())
    .addOption(deviceOption())
    .addOption(jsonOption());
}

export function chooseRunFolder(task: TaskName, { out, config }: TrainingOptions): string {
  return out ?? join('runs', `${task}-${basename(config, extname(config))}`);
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (!/^\d+$/.test(text) || value < least)
      throw new InvalidArgumentError(`Give a whole number of at least ${least}.`);
    if (value > most) throw new InvalidArgumentError(`The most is ${most}.`);
    return value;
  };
}

/** Parses an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
