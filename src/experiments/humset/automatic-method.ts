// What `method: auto` trains: the probe on a small file, and the joint model on a large one.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { sum } from '../../collections.ts';
import type { HumsetConfig } from '../../config/humset.ts';
import type { LabelledRow } from '../../data/labelled-text.ts';

const MAX_PROBE_ROWS = 2000;
/** The probe keeps the state of every token in memory, which for this much text is about 1.5 GB. */
const MAX_PROBE_CHARACTERS = 3_000_000;

/** The model where something other than the file's size settles it. */
export function settleModel(config: HumsetConfig, out?: string): 'joint' | 'probe' | undefined {
  if (!config.data.train) return 'probe';
  // Only fine-tuning has such settings.
  if (config.training || config.joint.training) return 'joint';
  const holds = (folder: string | undefined, model: string): boolean =>
    folder !== undefined && existsSync(join(folder, model, 'metrics.json'));
  if (holds(out, 'joint')) return 'joint';
  if (config.init_from)
    return holds(config.init_from, 'probe') && !holds(config.init_from, 'joint') ? 'probe' : 'joint';
  return undefined;
}

export function suitsProbe(rows: LabelledRow[], maxRows = Infinity): boolean {
  const used = Math.min(rows.length, maxRows);
  const characters = (sum(rows.map(({ text }) => text.length)) * used) / rows.length;
  return used <= MAX_PROBE_ROWS && characters <= MAX_PROBE_CHARACTERS;
}

/** How many parts a file must be cut into for a probe on each to fit in memory. */
export function countProbeParts(rows: LabelledRow[]): number {
  const parts = Math.ceil(sum(rows.map(({ text }) => text.length)) / MAX_PROBE_CHARACTERS);
  return Math.max(1, Math.min(parts, rows.length));
}
