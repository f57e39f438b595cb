import type { Command } from 'commander';
import { UserError } from '../errors.ts';
import type { Exported, ExportRequest } from '../inference/form-comparison.ts';
import { runOption } from './options.ts';
import { print } from './output.ts';

export function withExportOptions(command: Command): Command {
  return command
    .addOption(runOption())
    .requiredOption('--out <dir>', 'a new or empty folder')
    .option('--int8', 'write weights of 8 bits, a quarter of the size, and score both forms')
    .option('--data <file>', 'score them on this file (default: the validation data)')
    .hook('preAction', () => {
      const { data, int8 } = command.opts<ExportRequest>();
      if (data && !int8) throw new UserError('--data is for comparing the two forms. Add --int8, or leave it out.');
    });
}

export async function printExported({ name, comparison }: Exported, out: string): Promise<void> {
  const { measureFolder } = await import('../inference/onnx-export.ts');
  await print(`Wrote ${name} to ${out} (${(measureFolder(out) / 1e6).toFixed(1)} MB).`);
  if (!comparison) return;
  const { measure, float32, int8 } = comparison;
  await print(`${measure}:\n  float32  ${float32.toFixed(4)}\n  int8     ${int8.toFixed(4)}`);
}
