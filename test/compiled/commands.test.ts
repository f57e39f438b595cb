// The real commands with --compile, on XLA's CPU plugin, against the same commands without it.
import { cpSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { cacheFolder } from '../../src/paths.ts';
import {
  EXCERPTS,
  example,
  fail,
  historyOf,
  jsonIn,
  jsonLines,
  scratchFolder,
  set,
  start,
  stepsLogged,
  stopWhen,
  succeed,
} from '../support/cli.ts';
import { expectClose } from '../support/numeric.ts';

const scratch = scratchFolder();
const programs = scratch('cache', 'raps-humset', 'programs');
const env = { XDG_CACHE_HOME: scratch('cache') };
const COMPILED = ['--device', 'cpu', '--compile'];
const encoder = { 'encoder.model': scratch('encoder') };

beforeAll(() => {
  // The installed libraries, and no compiled programs.
  mkdirSync(scratch('cache', 'raps-humset'), { recursive: true });
  for (const name of ['native', 'xla']) symlinkSync(join(cacheFolder, name), scratch('cache', 'raps-humset', name));
  // Each backend draws its own dropout masks. One layer compiles in half the time.
  cpSync(example('tiny-encoder'), scratch('encoder'), { recursive: true });
  const changes = { hidden_dropout_prob: 0, attention_probs_dropout_prob: 0, num_hidden_layers: 1 };
  writeFileSync(
    scratch('encoder', 'config.json'),
    JSON.stringify({ ...jsonIn(scratch('encoder', 'config.json')), ...changes }),
  );
});

const losses = (run) => historyOf(run).flatMap(({ loss }) => loss ?? []);
const compiledIn = (...outcomes) =>
  outcomes.flatMap(({ stderr }) => stderr.match(/^Compiled the [\w' ]+(?= in )/gm) ?? []);

const raps = (out, steps = 30) => [
  ...['train', '--config', 'tiny', '--out', scratch(out)],
  ...set({ ...encoder, 'training.steps': steps, 'evaluation.episodes': 20, 'episodes.shots': 1 }),
  // Small steps keep two backends' rounding from drifting apart.
  ...set({ 'training.learning_rate': 1e-3, 'training.bias_correction': false, 'training.clip_norm': 10 }),
];

test('raps train takes the eager steps, and two runs at once compile each program once', async () => {
  await succeed('raps', raps('eager'), env);
  const both = await Promise.all(['first', 'second'].map((out) => succeed('raps', [...raps(out), ...COMPILED], env)));
  expect(losses(scratch('first'))).toHaveLength(30);
  expectClose(losses(scratch('first')), losses(scratch('eager')));
  expect(historyOf(scratch('second'))).toEqual(historyOf(scratch('first')));
  expect(jsonIn(scratch('first', 'metrics.json')).runtime).toMatchObject({ backend: 'xla', precision: 'float32' });
  expect(compiledIn(...both)).toHaveLength(readdirSync(programs).filter((name) => !name.endsWith('.lock')).length);
});

test('a run that is stopped while compiled goes on eagerly, with the same losses', async () => {
  await succeed('raps', raps('unbroken', 60), env);
  const running = start('raps', [...raps('moved', 60), ...COMPILED], env);
  const stopped = await stopWhen(running, 'SIGINT', () => stepsLogged(scratch('moved')) >= 3);
  expect(stopped.stderr).toContain('Stopped and saved');
  expect((await succeed('raps', raps('moved', 60), env)).stderr).toContain('resuming at step');
  expectClose(losses(scratch('moved')), losses(scratch('unbroken')));
});

test('a damaged program is compiled again, and raps predict gives the eager answers', async () => {
  for (const name of readdirSync(programs)) writeFileSync(join(programs, name), 'damaged');
  const files = ['--support', example('relations', 'support.json'), '--input', example('relations', 'queries.json')];
  const predict = (...device) => succeed('raps', ['predict', '--run', scratch('first'), ...files, ...device], env);
  const [eager, compiled] = [await predict(), await predict(...COMPILED)];
  expect(compiledIn(compiled)).toContain('Compiled the encoder');
  expectClose(
    ...[compiled, eager].map(({ stdout }) => jsonLines(stdout).flatMap((row) => Object.values(row.probabilities))),
  );
});

test('the targets of a fusion share their programs, and take the eager steps', async () => {
  const fuse = (out) => [
    ...['fuse', '--heads', 'single', '--config', EXCERPTS, '--out', scratch(out)],
    ...set({
      ...encoder,
      'data.categories': ['sectors', 'pillars_1d'],
      'training.steps': 3,
      'fusion.training.steps': 3,
    }),
  ];
  await succeed('humset', fuse('eager-fusion'), env);
  const { stderr } = await succeed('humset', [...fuse('fusion'), ...COMPILED], env);
  const stages = ['adapters/sectors', 'adapters/pillars_1d', 'single/sectors', 'single/pillars_1d'];
  for (const stage of stages)
    expectClose(losses(scratch('fusion', stage)), losses(scratch('eager-fusion', stage)), stage);
  expect(stderr.slice(stderr.indexOf('single/sectors, step 3'))).toContain("Compiled the fusion's attention");
  for (const [from, to] of [
    ['adapters/sectors, step 3', 'adapters/pillars_1d, step 3'],
    ['single/pillars_1d, step 0', 'single/pillars_1d, step 3'],
  ]) {
    const between = stderr.slice(stderr.indexOf(from), stderr.indexOf(to));
    expect(between).toContain(from);
    expect(between).not.toContain('Compiling');
  }
});

test('a cache that cannot be written does not stop a run', async () => {
  rmSync(programs, { recursive: true });
  writeFileSync(programs, '');
  const { stderr } = await succeed('raps', [...raps('uncached', 0), ...COMPILED], env);
  expect(stderr).toContain('cannot be written');
});

test('--compile names the devices that have it', async () => {
  expect(await fail('raps', ['doctor', '--device', 'wasm', '--compile'])).toContain('--device cuda or cpu');
});
