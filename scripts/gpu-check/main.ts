// The program that run.sh starts, inside the bundle that pack.ts writes.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { wholeNumber } from '../../src/commands/options.ts';
import { cudaTarget, hasNvidiaGpu } from '../../src/engine/native/target.ts';
import { probeAdapter } from '../../src/engine/webgpu/probe.ts';
import { readJson } from '../../src/files.ts';
import { packageRoot } from '../../src/paths.ts';
import type { Case } from '../bench/job.ts';
import { chosenCases, type RaceOptions, withRaceOptions } from '../bench/options.ts';
import { checkParity } from './parity.ts';
import { timeSteps } from './steps.ts';

interface Options extends RaceOptions {
  device?: 'cuda' | 'webgpu';
  skip?: 'parity' | 'steps';
  batchSize?: number;
}

const command: Command = withRaceOptions(new Command('bash run.sh'))
  .description('Run the parity checks and the step benchmarks on the GPU, and print Markdown')
  .addOption(new Option('--device <name>', 'default: cuda if `raps setup` installed it').choices(['cuda', 'webgpu']))
  .addOption(new Option('--skip <part>').choices(['parity', 'steps']))
  .option('--batch-size <n>', 'cut each batch to this many rows or episodes, for a trial', wholeNumber(1));
const options = command.parse().opts<Options>();
const cases = chosenCases(readJson(join(packageRoot, 'cases.json')), command);

const cudaInstalled = hasNvidiaGpu() && existsSync(cudaTarget()?.folder ?? '');
const device = options.device ?? (cudaInstalled ? 'cuda' : 'webgpu');
if (device === 'cuda' && !cudaInstalled) command.error('--device cuda needs an NVIDIA GPU, and `raps setup` first.');
console.log(`NVIDIA card: ${nvidiaCard()}\nBackend: ${device === 'cuda' ? 'CUDA' : await webGpuAdapter()}`);
if (options.batchSize) console.log(`Batches are cut to ${options.batchSize}, so the targets do not apply.`);

// TF32 products are too coarse for the checks, and PyTorch does not use them by default.
process.env.NVIDIA_TF32_OVERRIDE = '0';
const exact = options.skip === 'parity' || (await checkParity(device));
const timed = options.skip === 'steps' || (await timeSteps(cases.map(cut), device, options.python));
process.exitCode = exact && timed ? 0 : 1;

function nvidiaCard(): string {
  const query = ['--query-gpu=name,memory.total,driver_version', '--format=csv,noheader'];
  return hasNvidiaGpu() ? spawnSync('nvidia-smi', query, { encoding: 'utf8' }).stdout.trim() : 'none';
}

async function webGpuAdapter(): Promise<string> {
  const adapter = await probeAdapter();
  if (adapter.kind === 'missing') command.error(`WebGPU does not run: ${adapter.problem}.`);
  const warning = '\n**This adapter is software: the product runs on the CPU, and its times are not those of a GPU.**';
  return `WebGPU on ${adapter.name}${adapter.kind === 'software' ? warning : ''}`;
}

function cut(whole: Case): Case {
  const first = <Item>(items: Item[]): Item[] => items.slice(0, options.batchSize);
  const batches = whole.job.batches.map((batch) =>
    Array.isArray(batch) ? first(batch) : { sequences: first(batch.sequences), targets: first(batch.targets ?? []) },
  );
  return { ...whole, job: { ...whole.job, batches } };
}
