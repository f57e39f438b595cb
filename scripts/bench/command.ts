// Our side of a job that times a real training command: `command.ts JOB DEVICE`. It speaks the protocol of peer.py.
import { execFileSync } from 'node:child_process';
import { globSync, mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { mean } from '../../src/collections.ts';
import { readJson } from '../../src/files.ts';
import { packageRoot } from '../../src/paths.ts';
import { readHistory } from '../../src/training/history.ts';
import type { Metrics } from '../../src/training/run-folder.ts';
import type { Job, Timing } from './job.ts';

const { program, settings } = readJson<Required<Job>>(process.argv[2]).command;

console.log('ready');
// Each run warms itself up, so batch 0 needs none.
for await (const line of createInterface(process.stdin)) console.log(line === '0' ? '{}' : JSON.stringify(train(line)));

function train(seed: string): Timing {
  using out = mkdtempDisposableSync(join(tmpdir(), 'raps-bench-'));
  const command = [join(packageRoot, 'bin', `${program}.js`), 'train', '--config', 'recommended'];
  const options = [...settings, `seed=${seed}`].flatMap((setting) => ['--set', setting]);
  execFileSync(process.execPath, [...command, ...options, '--device', process.argv[3], '--out', out.path], {
    stdio: 'pipe',
  });
  const [history] = globSync(join(out.path, '**/history.jsonl'));
  const seconds = readHistory(dirname(history)).flatMap((line) => (line.event === 'step' ? line.seconds : []));
  const { timing } = readJson<Required<Metrics>>(join(out.path, 'metrics.json'));
  return { seconds: mean(seconds.slice(1)), peak_bytes: timing.peak_memory_bytes };
}
