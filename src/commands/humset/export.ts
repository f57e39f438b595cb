import { Command, Option } from 'commander';
import { UserError } from '../../errors.ts';
import type { ExportRequest } from '../../inference/form-comparison.ts';
import type { ModelRequest } from '../../inference/saved-model.ts';
import { printExported, withExportOptions } from '../export-options.ts';
import { print } from '../output.ts';
import { encoderOption, modelOption } from './model-options.ts';

type Options = ExportRequest & ModelRequest & { format?: 'adapters' | 'onnx' };

export const exportCommand: Command = withExportOptions(new Command('export'))
  .description('write any model for ONNX Runtime, or adapters, heads and fusions for the Python adapters library')
  .addOption(new Option('--format <name>', 'default: adapters, or with --int8, onnx').choices(['adapters', 'onnx']))
  .addOption(modelOption())
  .addOption(encoderOption())
  .action(async (options: Options) => {
    const { int8, format = int8 ? 'onnx' : 'adapters', out } = options;
    if (format === 'onnx') {
      const { exportTagger } = await import('../../inference/tagger-export.ts');
      return printExported(await exportTagger(options), out);
    }
    if (int8) throw new UserError('--int8 works with --format onnx only. Give that format, or leave --int8 out.');
    const { exportModel } = await import('../../inference/adapter-export.ts');
    await print(`Wrote the "${await exportModel(options)}" model to ${out}`);
  });
