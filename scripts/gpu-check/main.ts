// The program that run.sh starts, inside the bundle that pack.ts writes.
import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { Command, Option } from 'commander';
import { markdownTable } from 'markdown-table';
import { probeAdapter } from '../../src/engine/webgpu/probe.ts';
import { chooseCudaPlugin, pluginFolder } from '../../src/engine/xla/plugins.ts';
import { messageOf } from '../../src/errors.ts';
import { notice } from '../../src/progress.ts';
import { GPU_CASES, type GpuCase, type PeerMode } from './cases.ts';
import { type CommandFigures, runCommand } from './commands.ts';
import { checkParity } from './parity.ts';
import { askPython, type PeerFigures, preparePeer } from './peer.ts';

const WEBGPU_STEPS = 10;

const options = new Command('bash run.sh')
  .description('Check parity and time the real commands on an NVIDIA GPU, beside PyTorch, and print Markdown')
  .option('--python <program>', "one that has PyTorch and JAX's CUDA plugin", 'python3')
  .addOption(new Option('--only <case...>').choices(Object.keys(GPU_CASES)).default(Object.keys(GPU_CASES)))
  .addOption(new Option('--skip <part...>').choices(['parity', 'pytorch', 'webgpu']).default([]))
  .parse()
  .opts<{ python: string; only: string[]; skip: string[] }>();
const wants = (part: string): boolean => !options.skip.includes(part);

await describeMachine();
const adapter = wants('webgpu') ? await probeAdapter() : undefined;
const hasWebGpu = adapter?.kind === 'hardware';
if (adapter)
  console.log(`WebGPU: ${adapter.kind === 'missing' ? adapter.problem : `${adapter.name}, ${adapter.kind}`}`);

// All compiling is done at once, on many cores. Then each side is timed with the card to itself.
const devices = wants('parity') ? (['cuda', ...(hasWebGpu ? ['webgpu'] : [])] as ('cuda' | 'webgpu')[]) : [];
const [parities, prepared] = await Promise.all([Promise.all(devices.map(checkParity)), prepareCases()]);
for (const [index, { passed, failures }] of parities.entries()) {
  console.log(`Parity on ${devices[index]}: ${passed} passed, ${failures.length} failed`);
  for (const failure of failures) fail(failure);
}

const ours = [['Step', 'Programs', 'Compiling each, s', 'Inference programs, s', 'A step, ms', 'Card, GB']];
const theirs = [['Step', 'PyTorch', 'A step, ms', 'Card, GB', 'Ratio', 'Target']];
for (const { gpuCase, first, timePeer } of prepared) {
  const timed = first && (await runCommand(gpuCase, 'cuda').catch(fail));
  if (first && timed) ours.push(describeCommand(gpuCase, first, timed));
  const peer = (await timePeer?.()) ?? {};
  theirs.push(...describePeer(gpuCase, peer, timed?.milliseconds));
  notice(`Timed ${gpuCase.name} after ${process.uptime().toFixed(0)} s: ${JSON.stringify({ first, timed, peer })}`);
}
for (const table of [ours, theirs]) console.log(`\n${markdownTable(table, { alignDelimiters: false })}`);

if (hasWebGpu) {
  const changes = { 'training.steps': WEBGPU_STEPS, 'evaluation.episodes': 2, 'evaluation.sentences': 5 };
  const timed = await runCommand(GPU_CASES.raps, 'webgpu', changes).catch(fail);
  if (timed) console.log(`\nOn WebGPU, a step of ${GPU_CASES.raps.name} takes ${timed.milliseconds.toFixed(0)} ms.`);
}
console.log(`\nThe check took ${process.uptime().toFixed(0)} s.`);

/** Also lends the product the plugin of this Python, whose folder has the layout that `setup` makes. */
async function describeMachine(): Promise<void> {
  const folder = pluginFolder(chooseCudaPlugin());
  const packages = await askPython(options.python, 'import jax_plugins; print(list(jax_plugins.__path__)[0])');
  mkdirSync(dirname(folder), { recursive: true });
  symlinkSync(dirname(packages), folder);
  const versions = await askPython(
    options.python,
    `from importlib.metadata import distributions as all
print(*sorted(f"{d.name} {d.version}" for d in all() if d.name == "torch" or d.name.endswith("pjrt")), sep=", ")`,
  );
  const query = ['--query-gpu=name,memory.total,driver_version', '--format=csv,noheader'];
  console.log(`Card: ${execFileSync('nvidia-smi', query, { encoding: 'utf8' }).trim()}\nSoftware: ${versions}`);
}

async function prepareCases(): Promise<
  { gpuCase: GpuCase; first?: CommandFigures; timePeer?: () => Promise<PeerFigures> }[]
> {
  // Speed does not depend on the weights, and real ones would not fit in the bundle.
  await Promise.all(
    ['bert', 'xlm-roberta'].map((name) =>
      askPython(
        options.python,
        `from transformers import AutoConfig, AutoModel
AutoModel.from_config(AutoConfig.from_pretrained("encoders/${name}")).save_pretrained("encoders/${name}")`,
      ),
    ),
  );
  return Promise.all(
    options.only.map(async (key) => {
      const gpuCase = GPU_CASES[key];
      const [first, timePeer] = await Promise.all([
        runCommand(gpuCase, 'cuda').catch(fail),
        wants('pytorch') ? preparePeer(options.python, `jobs/${key}.json`, Object.keys(gpuCase.targets)) : undefined,
      ]);
      return { gpuCase, first, timePeer };
    }),
  );
}

function describeCommand({ name }: GpuCase, first: CommandFigures, timed: CommandFigures): string[] {
  const { compileSeconds, inferenceCompileSeconds } = first;
  const compiling = [
    compileSeconds.length,
    compileSeconds.map(Math.round).join(', '),
    Math.round(inferenceCompileSeconds),
  ];
  return [name, ...compiling.map(String), timed.milliseconds.toFixed(2), gigabytes(timed.gpuBytes)];
}

function describePeer({ name, targets }: GpuCase, figures: PeerFigures, ourMilliseconds = Number.NaN): string[][] {
  return Object.entries(figures).map(([mode, { milliseconds = Number.NaN, peak_bytes, error }]) => {
    if (error) fail(`PyTorch, ${name}, ${mode}: ${error}`);
    const [ratio, target] = [milliseconds / ourMilliseconds, targets[mode as PeerMode] as number];
    return [
      name,
      mode,
      milliseconds.toFixed(2),
      gigabytes(peak_bytes),
      ratio.toFixed(2),
      `${target}${ratio >= target ? '' : ', missed'}`,
    ];
  });
}

function gigabytes(bytes = Number.NaN): string {
  return (bytes / 1e9).toFixed(1);
}

function fail(error: unknown): undefined {
  console.log(`FAILED: ${messageOf(error)}`);
  process.exitCode = 1;
}
