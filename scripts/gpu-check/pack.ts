// Writes the GPU check as a folder that needs nothing from this repository: archives, and run.sh to unpack and run them.
import { execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  globSync,
  mkdirSync,
  mkdtempDisposableSync,
  readFileSync,
  renameSync,
  statSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { Command } from 'commander';
import { type BuildOptions, build } from 'esbuild';
import { sum } from '../../src/collections.ts';
import { readLabelledFile } from '../../src/data/labelled-text.ts';
import { PYTHON } from '../../src/engine/install/workshop.ts';
import { DAWN } from '../../src/engine/webgpu/dawn.ts';
import { TFJS_WEBGPU } from '../../src/engine/webgpu/probe.ts';
import { writeJson } from '../../src/files.ts';
import { packageRoot } from '../../src/paths.ts';
import { notice } from '../../src/progress.ts';
import { allCases } from '../bench/cases.ts';
import { type DataOptions, withDataOptions } from '../bench/options.ts';
import { DATA_FILES, GPU_CASES } from './cases.ts';

const PLATFORM = `${process.platform}-${process.arch}`;
const LOCKS = 'fs-native-extensions';
/** These are found at run time, so they stay packages, each bundled into one file. */
const PACKAGES = ['@tensorflow/tfjs-core', TFJS_WEBGPU, LOCKS];
/** Large, and used only for reports, documents and WASM. */
const LEFT_OUT = ['@tensorflow/tfjs-backend-wasm', 'vega', 'vega-lite', 'unpdf', 'mammoth', 'sentencex-wasm'];
/** What the peer needs at particular versions. All of them suit any Python from 3.10. */
const PEER_PACKAGES = ['adapters', 'transformers', 'tokenizers', 'huggingface-hub<1'];
const PEER_BATCHES = 20;
const BUNDLING: BuildOptions = { absWorkingDir: packageRoot, bundle: true, platform: 'node', target: 'node26' };

const command = withDataOptions(new Command('npm run pack:gpu-check --'))
  .description('Pack the GPU check, to run on a Linux machine like this one with an NVIDIA GPU')
  .argument('<out>', 'the folder to write; its tools and inputs are kept if it has them')
  .parse();
const out = resolve(command.args[0]);

mkdirSync(out, { recursive: true });
if (!existsSync(join(out, 'tools.tar.xz'))) await writeArchive('tools', addTools);
if (!existsSync(join(out, 'inputs.tar.xz')))
  await writeArchive('inputs', (folder) => addInputs(folder, command.opts()));
await writeArchive('product', addProduct);
cpSync(join(import.meta.dirname, 'run.sh'), join(out, 'run.sh'));
const mebibytes = Math.ceil(sum(globSync(join(out, '*')).map((file) => statSync(file).size)) / 2 ** 20);
notice(`Wrote ${out} (${mebibytes} MiB). Copy it to the machine with the GPU, and run: bash ${basename(out)}/run.sh`);

async function writeArchive(name: string, fill: (folder: string) => Promise<void>): Promise<void> {
  using staging = mkdtempDisposableSync(join(tmpdir(), 'raps-gpu-check-'));
  await fill(staging.path);
  const archive = join(out, `${name}.tar.xz`);
  execFileSync('tar', [
    '--use-compress-program=xz --x86 --lzma2=preset=6',
    '-cf',
    `${archive}.partial`,
    '-C',
    staging.path,
    '.',
  ]);
  renameSync(`${archive}.partial`, archive);
}

function copy(source: string, folder: string, destination = source): void {
  cpSync(resolve(packageRoot, source), join(folder, destination), { recursive: true, dereference: true });
}

async function addTools(folder: string): Promise<void> {
  execFileSync('strip', [process.execPath, '-o', join(folder, 'node')]);
  for (const part of ['package.json', 'index.js', `dist/${PLATFORM}`]) copy(`node_modules/${DAWN}/${part}`, folder);
  copy(`node_modules/${LOCKS}/prebuilds/${PLATFORM}`, folder);
  for (const name of PACKAGES) {
    const outfile = join(folder, 'node_modules', name, 'index.js');
    await build({ ...BUNDLING, entryPoints: [name], outfile, external: PACKAGES.filter((other) => other !== name) });
    writeJson(join(outfile, '../package.json'), { name });
  }
  const pip = ['-m', 'pip', 'install', '--quiet', '--no-deps', '--no-compile', '--only-binary=:all:'];
  const places = ['--constraint', join(packageRoot, 'scripts/requirements.txt'), '--target', join(folder, 'python')];
  execFileSync(PYTHON, [...pip, ...places, ...PEER_PACKAGES], { stdio: 'inherit' });
}

/** The data, PyTorch's batches of it, and each encoder without its weights. */
async function addInputs(folder: string, options: DataOptions): Promise<void> {
  for (const [option, path] of Object.entries(DATA_FILES))
    copy(resolve(options[option as keyof typeof DATA_FILES]), folder, path);
  using scratch = mkdtempDisposableSync(join(tmpdir(), 'raps-gpu-check-'));
  const cases = await allCases({ ...options, rounds: PEER_BATCHES, scratch: scratch.path, device: 'cuda' });
  mkdirSync(join(folder, 'jobs'));
  for (const key of Object.keys(GPU_CASES)) {
    const job = await cases[key].job();
    const encoder = join('encoders', JSON.parse(readFileSync(join(job.encoder, 'config.json'), 'utf8')).model_type);
    for (const file of globSync('{config,tokenizer*}.json', { cwd: job.encoder }))
      copy(join(job.encoder, file), folder, join(encoder, file));
    writeJson(join(folder, 'jobs', `${key}.json`), { ...job, encoder }, 'compact');
  }
  const { categories } = await readLabelledFile(options.rows, { repeated_texts: 'keep' });
  const data = { train: DATA_FILES.rows, repeated_texts: 'keep', split: { validation: 0.02, test: 0 } };
  // JSON is YAML too.
  writeJson(join(folder, 'tagging.yaml'), { task: 'humset', encoder: { model: './encoders/xlm-roberta' }, data });
  writeJson(join(folder, 'tagging.json'), { category: categories[0] });
}

async function addProduct(folder: string): Promise<void> {
  for (const path of ['package.json', 'configs']) copy(path, folder);
  // The numeric suite looks for ../fixtures.
  for (const name of ['adapters', 'bert', 'distilbert', 'modernbert', 'mpnet', 'raps', 'xlm-roberta'])
    copy(`test/fixtures/${name}`, folder, `fixtures/${name}`);
  for (const file of globSync('scripts/{bench,reference}/*.py', { cwd: packageRoot }))
    copy(file, folder, join('python', file));
  const tests = globSync('test/numeric/*.test.ts', { cwd: packageRoot });
  await build({
    ...BUNDLING,
    entryPoints: {
      ...Object.fromEntries(
        ['scripts/gpu-check/main.ts', 'src/engine/speed-test.ts', 'src/engine/onnx/session-worker.ts', ...tests].map(
          (file) => [basename(file, '.ts'), file],
        ),
      ),
      ...Object.fromEntries(['raps', 'humset'].map((program) => [program, `src/commands/${program}/index.ts`])),
    },
    outdir: join(folder, 'app'),
    format: 'esm',
    splitting: true,
    alias: { vitest: './scripts/gpu-check/vitest.ts' },
    external: [...PACKAGES, ...LEFT_OUT],
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  });
}
