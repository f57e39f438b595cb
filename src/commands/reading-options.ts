import type { Command } from 'commander';
import type { InstanceReading, LabelReading } from '../config/reading.ts';
import { collect, withFileOptions } from './options.ts';

export interface ReadingOptions {
  set?: string[];
}

/** For a command that reads users' files without a config. */
export function withReadingOptions(command: Command): Command {
  return withFileOptions(command).option('--set <data.key=value>', 'how to read the file; may be repeated', collect);
}

export async function parseLabelReading({ set }: ReadingOptions): Promise<LabelReading> {
  const { loadReading } = await import('../config/load-config.ts');
  return loadReading('humset', (await import('../config/reading.ts')).labelReadingSchema, set);
}

export async function parseInstanceReading({ set }: ReadingOptions): Promise<InstanceReading> {
  const { loadReading } = await import('../config/load-config.ts');
  return loadReading('raps', (await import('../config/reading.ts')).instanceReadingSchema, set);
}
