import { Command } from 'commander';
import type { ExportRequest } from '../../inference/adapter-export.ts';
import { runOption } from '../options.ts';
import { print } from '../output.ts';
import { modelOption } from './model-options.ts';

export const exportCommand: Command = new Command('export')
  .description('write adapters, heads and fusions for the Python adapters library')
  .addOption(runOption())
  .requiredOption('--out <dir>', 'a new or empty folder')
  .addOption(modelOption())
  .action(async (options: ExportRequest) => {
    const { exportModel } = await import('../../inference/adapter-export.ts');
    await print(`Wrote the "${await exportModel(options)}" model to ${options.out}`);
  });
