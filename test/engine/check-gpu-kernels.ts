// Checks, without a GPU, that every kernel of a training step is registered for one.
// Usage: node test/engine/check-gpu-kernels.ts FOLDER, which holds the two libtensorflow files of the `tensorflow` wheel.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { PYTHON } from '../../src/engine/install/workshop.ts';
import { packageRoot } from '../../src/paths.ts';
import { buildModel, MODELS, stepsOf } from '../support/models.ts';
import { startRecordedEngine } from '../support/traffic.ts';

const recordTraffic = await startRecordedEngine();
const { calls } = await recordTraffic(async () => {
  for (const name of Object.keys(MODELS)) await stepsOf(buildModel(name))();
});
const checker = join(packageRoot, 'scripts/gpu-check/registrations.py');
const { status } = spawnSync(PYTHON, [checker, ...process.argv.slice(2)], {
  input: JSON.stringify(calls),
  stdio: ['pipe', 'inherit', 'inherit'],
});
process.exitCode = status ?? 1;
