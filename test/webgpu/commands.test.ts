import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';

const root = join(import.meta.dirname, '..', '..');
const scratch = mkdtempSync(join(tmpdir(), 'webgpu-'));
afterAll(() => rmSync(scratch, { recursive: true }));

function run(program, args, env = {}) {
  const entry = join(root, 'src', 'commands', program, 'index.ts');
  const options = { cwd: root, encoding: 'utf8', env: { ...process.env, ...env }, timeout: 170_000 } as const;
  return spawnSync(process.execPath, [entry, ...args], options);
}

/** Gives the run's metrics. */
function train(program, command, settings) {
  const out = join(scratch, program);
  const overrides = settings.flatMap((setting) => ['--set', setting]);
  const { status, stderr } = run(program, [
    ...command,
    '--config',
    'tiny',
    '--device',
    'webgpu',
    '--out',
    out,
    ...overrides,
  ]);
  expect(status, stderr).toBe(0);
  const metrics = JSON.parse(readFileSync(join(out, 'metrics.json'), 'utf8'));
  expect(metrics.runtime.backend).toBe('webgpu');
  return metrics;
}

const doctor = (device) => JSON.parse(run('raps', ['doctor', '--json', '--device', device]).stdout);

test('raps train runs, and scores as WASM does with the weights that it saved', () => {
  const { results } = train(
    'raps',
    ['train'],
    ['training.steps=3', 'training.warmup_steps=1', 'evaluation.episodes=10'],
  );
  const data = join(root, 'examples', 'relations', 'seen.csv');
  const args = [
    'eval',
    '--run',
    join(scratch, 'raps'),
    '--data',
    data,
    '--episodes',
    '10',
    '--device',
    'wasm',
    '--json',
  ];
  expect(results.validation.accuracy).toBe(JSON.parse(run('raps', args).stdout).results.eval.accuracy);
});

test.each(['single', 'multi'])('humset fuse --heads %s runs, and scores as WASM does', (heads) => {
  const { results } = train(
    'humset',
    ['fuse', '--heads', heads],
    ['data.categories=[sectors, pillars_1d]', 'training.steps=2', 'training.batch_size=4', 'fusion.training.steps=2'],
  );
  const data = join(root, 'examples', 'humset', 'keywords', 'test.jsonl');
  const args = [
    'eval',
    '--run',
    join(scratch, 'humset'),
    '--model',
    heads,
    '--data',
    data,
    '--device',
    'wasm',
    '--json',
  ];
  const onWasm = JSON.parse(run('humset', args).stdout).results.eval;
  expect(results.test.sectors.macro_f1).toBeGreaterThan(0);
  expect(results.test.sectors.macro_f1).toBeCloseTo(onWasm.sectors.macro_f1, 6);
});

test('auto never picks a software adapter', () => {
  const named = doctor('webgpu');
  expect(named.versions.adapter).toMatch(/\w/);
  if (named.device === 'cpu') expect(doctor('auto').backend).not.toBe('webgpu');
  else expect(doctor('auto').device).not.toBe('cpu');
});

test.runIf(process.platform === 'linux')('with no adapter, asking for one is a mistake and auto says nothing', () => {
  const noDriver = { VK_ICD_FILENAMES: join(scratch, 'none.json') };
  const { status, stderr } = run('raps', ['doctor', '--device', 'webgpu'], noDriver);
  expect(status).toBe(2);
  expect(stderr).toMatch(/^--device webgpu: no adapter was found\..*--device cpu\.\n$/);
  expect(run('raps', ['doctor'], noDriver).stderr).not.toMatch(/vulkan|vkCreate|webgpu/i);
});
