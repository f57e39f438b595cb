import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'node:test';
import { messageOf } from '../../src/errors.ts';

export interface Parity {
  passed: number;
  failures: string[];
}

/** Runs the numeric suite that is bundled beside this program. */
export async function checkParity(device: 'cuda' | 'webgpu'): Promise<Parity> {
  const files = readdirSync(import.meta.dirname)
    .filter((name) => name.endsWith('.test.js'))
    .map((name) => join(import.meta.dirname, name));
  // The suite has over a hundred tiny programs, for which timing several kernels for each product is wasted.
  const compiled = { TEST_COMPILE: '1', XLA_FLAGS: '--xla_gpu_autotune_level=0' };
  const env = { ...process.env, TEST_DEVICE: device, ...(device === 'cuda' && compiled) };
  const parity: Parity = { passed: 0, failures: [] };
  for await (const { type, data } of run({ files, env, concurrency: device === 'cuda' || 2 })) {
    if (type === 'test:pass' && data.details.type !== 'suite') parity.passed++;
    if (type === 'test:fail' && data.details.error.failureType !== 'subtestsFailed') {
      parity.failures.push(`${data.name}: ${messageOf(data.details.error)}`);
    }
  }
  return parity;
}
