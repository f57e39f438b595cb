// Writes the GPU check as a folder that needs nothing from this repository: an archive, and run.sh to unpack and run it.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { Command } from 'commander';
import { type BuildOptions, build } from 'esbuild';
import { PYTHON } from '../../src/engine/install/workshop.ts';
import { DAWN } from '../../src/engine/webgpu/dawn.ts';
import { TFJS_WEBGPU } from '../../src/engine/webgpu/probe.ts';
import { writeJson } from '../../src/files.ts';
import { packageRoot } from '../../src/paths.ts';
import { notice } from '../../src/progress.ts';
import { allCases } from '../bench/cases.ts';
import { type DataOptions, withDataOptions } from '../bench/options.ts';

const PLATFORM = `${process.platform}-${process.arch}`;
const LOCKS = 'fs-native-extensions';

/** These are found at run time, so they stay packages, each bundled into one file. */
const PACKAGES = ['@tensorflow/tfjs-core', TFJS_WEBGPU, LOCKS];

const COPIED = [
  'package.json',
  `node_modules/${DAWN}/package.json`,
  `node_modules/${DAWN}/index.js`,
  `node_modules/${DAWN}/dist/${PLATFORM}`,
  `node_modules/${LOCKS}/prebuilds/${PLATFORM}`,
];

/** What the peer needs at particular versions. All of them suit any Python from 3.10. */
const PEER_PACKAGES = ['adapters', 'transformers', 'tokenizers', 'huggingface-hub<1'];

const command = withDataOptions(new Command('npm run pack:gpu-check --'))
  .description('Pack the parity checks and the step benchmarks, to run on a Linux machine like this one with a GPU')
  .argument('<out>', 'the folder to write')
  .parse();
const out = resolve(command.args[0]);

const scratch = mkdtempSync(join(tmpdir(), 'raps-gpu-check-'));
const staging = join(scratch, 'staging');
try {
  await addCases(command.opts());
  await addProduct();
  addPeer();
  writeFolder();
} finally {
  rmSync(scratch, { recursive: true });
}

function copy(source: string, destination = source): void {
  cpSync(resolve(packageRoot, source), join(staging, destination), { recursive: true, dereference: true });
}

/** Real token ids, and of each encoder only its shape. */
async function addCases(options: DataOptions): Promise<void> {
  const cases = await allCases({ ...options, scratch, device: 'cuda' });
  const steps = Object.entries(cases).filter(([, { job }]) => job.work.endsWith('-step'));
  for (const [name, { job }] of steps) {
    const encoder = join('encoders', name);
    copy(join(job.encoder, 'config.json'), join(encoder, 'config.json'));
    Object.assign(job, { encoder, random_weights: true });
  }
  writeJson(join(staging, 'cases.json'), Object.fromEntries(steps));
}

async function addProduct(): Promise<void> {
  for (const path of COPIED) copy(path);
  copy(process.execPath, 'node');
  // The checks look for ../fixtures, and the product for ../package.json.
  copy('test/fixtures', 'fixtures');
  const common: BuildOptions = { absWorkingDir: packageRoot, bundle: true, platform: 'node', target: 'node26' };
  await build({
    ...common,
    entryPoints: ['scripts/gpu-check/main.ts', 'scripts/bench/product.ts', 'test/numeric/*.test.ts'],
    entryNames: '[name]',
    outdir: join(staging, 'app'),
    format: 'esm',
    alias: { vitest: './scripts/gpu-check/vitest.ts' },
    external: [...PACKAGES, '@tensorflow/tfjs-backend-wasm'],
    banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url);" },
  });
  for (const name of PACKAGES) {
    const folder = join(staging, 'node_modules', name);
    const external = PACKAGES.filter((other) => other !== name);
    await build({ ...common, entryPoints: [name], outfile: join(folder, 'index.js'), external });
    writeJson(join(folder, 'package.json'), { name });
  }
}

function addPeer(): void {
  for (const folder of ['scripts/bench', 'scripts/reference']) {
    const sources = readdirSync(join(packageRoot, folder)).filter((file) => file.endsWith('.py'));
    for (const file of sources) copy(join(folder, file), join('python', folder, file));
  }
  const pip = ['-m', 'pip', 'install', '--quiet', '--no-deps', '--no-compile', '--only-binary=:all:'];
  const places = ['--constraint', join(packageRoot, 'scripts/requirements.txt'), '--target', join(staging, 'python')];
  execFileSync(PYTHON, [...pip, ...places, ...PEER_PACKAGES], { stdio: 'inherit' });
}

function writeFolder(): void {
  const archive = join(out, 'check.tar.xz');
  mkdirSync(out, { recursive: true });
  execFileSync('tar', ['--use-compress-program=xz -2', '-cf', archive, '-C', staging, '.'], { stdio: 'inherit' });
  cpSync(join(import.meta.dirname, 'run.sh'), join(out, 'run.sh'));
  const mebibytes = Math.ceil(statSync(archive).size / 2 ** 20);
  notice(`Wrote ${out} (${mebibytes} MiB). Copy it to the machine with the GPU, and run: bash ${basename(out)}/run.sh`);
}
