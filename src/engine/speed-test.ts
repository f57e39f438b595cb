// A program of its own: `speed-test.ts DEVICE COMPILE` runs real kernels there, checks them, and prints their seconds.
// A faulty driver can crash or hang it without harm to the command that asked.
import { range } from '../collections.ts';
import { gelu } from './activations.ts';
import { backend } from './backend.ts';
import type { DeviceName } from './device-choice.ts';
import { startEngine } from './devices.ts';
import { matMul, sumLast } from './ops.ts';
import { program, readResults } from './program.ts';

/** About the products of one BERT-base layer on a small batch. */
const [TOKENS, WIDTH, PRODUCTS, ROUNDS] = [1024, 768, 12, 3];

await startEngine({ name: process.argv[2] as DeviceName, compile: process.argv[3] === 'true' });
const [x, weight] = [{ value: backend.fill([TOKENS, WIDTH], 10) }, { value: backend.fill([WIDTH, WIDTH], 1 / WIDTH) }];
const run = program('a test of the device', [x, weight], () => [
  sumLast(range(PRODUCTS).reduce((hidden) => gelu(matMul(hidden, weight.value)), x.value)),
]);

let seconds = Infinity;
for (const _round of range(ROUNDS)) {
  const startedAt = performance.now();
  const [sums] = await readResults(run({}));
  seconds = Math.min(seconds, (performance.now() - startedAt) / 1000);
  if (!sums.every((sum) => Math.abs(sum / WIDTH - 10) < 0.01)) throw new Error('it gives wrong numbers');
}
console.log(seconds);
