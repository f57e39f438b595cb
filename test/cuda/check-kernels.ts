// Checks, without a GPU, that every kernel of a training step is registered for one.
// Usage: npx tsx test/cuda/check-kernels.ts FOLDER, which holds the two libtensorflow files of the `tensorflow` wheel.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { startEngine } from '../../src/engine/devices.ts';
import { PYTHON } from '../../src/engine/install/workshop.ts';
import { packageRoot } from '../../src/paths.ts';
import { MODELS, recordTraffic, stepsOf } from './steps.ts';

await startEngine('cpu');
const { calls } = await recordTraffic(async () => {
  for (const name of Object.keys(MODELS)) await stepsOf(name)();
});
const checker = join(packageRoot, 'scripts/gpu-check/registrations.py');
const { status } = spawnSync(PYTHON, [checker, ...process.argv.slice(2)], {
  input: JSON.stringify(calls),
  stdio: ['pipe', 'inherit', 'inherit'],
});
process.exitCode = status ?? 1;
