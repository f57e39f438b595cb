import { Command, Option } from 'commander';
import type { ExportRequest } from '../../inference/form-comparison.ts';
import { printExported, withExportOptions } from '../export-options.ts';

export const exportCommand: Command = withExportOptions(new Command('export'))
  .description('write a model as a folder that needs nothing else, for ONNX Runtime')
  .addOption(new Option('--format <name>', 'what to write').choices(['onnx']).default('onnx'))
  .action(async (options: ExportRequest) => {
    const { exportRaps } = await import('../../inference/raps-export.ts');
    await printExported(await exportRaps(options), options.out);
  });
