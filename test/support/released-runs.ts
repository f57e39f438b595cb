// Run folders that release 0.1.0 wrote, with its predictions. scripts/fixtures/released-runs.ts makes them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeFileSync } from 'atomically';
import { unzipSync } from 'fflate';
import { expect } from 'vitest';

const files = unzipSync(readFileSync(join(import.meta.dirname, '../fixtures/released-runs.zip')));

export const released = JSON.parse(Buffer.from(files['predictions.json']).toString());

export function unpackReleasedRuns(folder: string): void {
  for (const [path, content] of Object.entries(files)) {
    // Only the configs are told of the move. The models must find their encoder by themselves.
    const moved = path.endsWith('.yaml') ? Buffer.from(content).toString().replaceAll('/released', folder) : content;
    writeFileSync(join(folder, path), moved, { fsync: false });
  }
}

/** Matches a value whose numbers are each within `tolerance`. */
export function nearly(value: unknown, tolerance = 1e-5): unknown {
  if (typeof value === 'number') return expect.closeTo(value, -Math.log10(2 * tolerance));
  if (Array.isArray(value)) return value.map((item) => nearly(item, tolerance));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, nearly(item, tolerance)]));
}
