// Runs the product's real commands, and reads their figures from what they print and write.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { sum } from '../../src/collections.ts';
import { readJson } from '../../src/files.ts';
import type { Metrics } from '../../src/training/run-folder.ts';
import type { GpuCase } from './cases.ts';

export interface CommandFigures {
  milliseconds: number;
  /** Unknown on WebGPU. */
  gpuBytes?: number;
  /** Of each training program that this run had to compile. */
  compileSeconds: number[];
  inferenceCompileSeconds: number;
}

export async function runCommand(gpuCase: GpuCase, device: string, changes: object = {}): Promise<CommandFigures> {
  const [program, ...args] = gpuCase.command;
  const { category } = readJson<{ category: string }>('tagging.json');
  const named = (text: string): string => text.replaceAll('CATEGORY', category);
  const settings = Object.entries({ ...gpuCase.settings, ...changes });
  const out = mkdtempSync('run-');
  try {
    const { stderr } = await promisify(execFile)(process.execPath, [
      ...[join(import.meta.dirname, `${program}.js`), ...args, '--device', device, '--out', out],
      ...settings.flatMap(([key, value]) => [
        '--set',
        named(`${key}=${typeof value === 'string' ? value : JSON.stringify(value)}`),
      ]),
    ]);
    const compiled = [...stderr.matchAll(/^Compiled (.*) in ([\d.]+) s/gm)];
    const seconds = (isStep: boolean): number[] =>
      compiled.filter(([, name]) => (name === 'the training step') === isStep).map((match) => Number(match[2]));
    const { timing } = readJson<Metrics>(join(out, named(gpuCase.stage), 'metrics.json'));
    return {
      milliseconds: 1000 * (timing?.seconds_per_step ?? Number.NaN),
      gpuBytes: timing?.peak_gpu_memory_bytes,
      compileSeconds: seconds(true),
      inferenceCompileSeconds: sum(seconds(false)),
    };
  } finally {
    rmSync(out, { recursive: true });
  }
}
