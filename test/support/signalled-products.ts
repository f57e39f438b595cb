// Multiplies thin matrices while a shell sends this process signals, and prints what it saw.
import { spawn } from 'node:child_process';
import { setImmediate } from 'node:timers/promises';
import { startEngine } from '../../src/engine/devices.ts';
import { filled, matMul } from '../../src/engine/ops.ts';
import { readResults } from '../../src/engine/program.ts';

await startEngine('cpu');
const heard = new Set();
for (const name of ['SIGINT', 'SIGTERM', 'SIGWINCH']) process.on(name, () => heard.add(name));

const burst = 'for round in $(seq 100); do for name in INT TERM WINCH; do kill -$name $PPID; sleep 0.001; done; done';
const sender = spawn('sh', ['-c', burst]);
const [left, right] = [filled([4000, 768], 1), filled([768, 48], 1)];
const products = new Set();
while (sender.exitCode === null) {
  for (const value of (await readResults([matMul(left, right)]))[0]) products.add(value);
  await setImmediate();
}

const child = spawn('sleep', ['30']);
child.on('exit', (_, signal) =>
  console.log(JSON.stringify({ heard: [...heard].sort(), products: [...products], signal })),
);
child.kill('SIGTERM');
