import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { contentOf, example, fail, historyOf, jsonIn, jsonLines, scratchFolder, set, succeed } from '../support/cli.ts';

const scratch = scratchFolder();
const run = scratch('run');
const [support, queries, validation] = ['support', 'queries', 'validation'].map((name) =>
  example('relations', `${name}.json`),
);

const train = (out: string, settings = {}): string[] => ['train', '--config', 'tiny', '--out', out, ...set(settings)];
const predict = (files = {}): string[] => [
  'predict',
  ...Object.entries({ run, support, input: queries, ...files }).map(([option, path]) => `--${option}=${path}`),
];

function write(name: string, content: unknown): string {
  writeFileSync(scratch(name), JSON.stringify(content));
  return scratch(name);
}

let printed: string;
let predictions: { relation: string; probabilities: Record<string, number> }[];

beforeAll(async () => {
  printed = (await succeed('raps', train(scratch('first-place')))).stdout;
  // Every test below therefore uses a run that has been moved.
  renameSync(scratch('first-place'), run);
  predictions = jsonLines((await succeed('raps', predict())).stdout);
});

function expectSamePredictions(stdout: string, expected = predictions): void {
  const close = (probabilities: Record<string, number>): object =>
    Object.fromEntries(Object.entries(probabilities).map(([id, value]) => [id, expect.closeTo(value, 4)]));
  expect(jsonLines(stdout)).toEqual(expected.map((row) => ({ ...row, probabilities: close(row.probabilities) })));
}

describe('train', () => {
  test('runs the tiny config on the native backend', () => {
    const metrics = jsonIn(run, 'metrics.json');
    expect(metrics).toMatchObject({ format: 1, task: 'raps', status: 'finished', runtime: { backend: 'tensorflow' } });
    expect(printed).toMatch(/^validation, \d+-way \d+-shot: accuracy [\d.]+% ± [\d.]+.*95% interval/);
    const accuracies = historyOf(run).flatMap(({ accuracy }) => accuracy ?? []);
    expect(metrics.results.validation.accuracy).toBe(Math.max(...accuracies.map(Number)));
    expect(existsSync(join(run, 'last'))).toBe(false);
  });

  test('the tiny config learns', () => {
    const [before, ...later] = historyOf(run).flatMap(({ accuracy }) => accuracy ?? []);
    expect(before).toBeLessThan(0.35);
    expect(later.at(-1)).toBeGreaterThan(0.5);
  });

  test('without the hub, the demo trains the tiny config and shows its answers', async () => {
    const { stdout, stderr } = await succeed('raps', ['demo', '--out', run], { HF_HUB_CACHE: scratch('no-cache') });
    expect(stderr).toMatch(/trained from random weights instead.*already finished/s);
    expect(stdout).toMatch(/^trained relations, 5-way.*Madrid → Spain +│ +\w+ │ +capital_of/s);
  });

  test("does not redo a finished run, given the run's own config, and clears a last/ that a kill left", async () => {
    const before = contentOf(run);
    cpSync(join(run, 'best'), join(run, 'last'), { recursive: true });
    const { stdout, stderr } = await succeed('raps', ['train', '--config', join(run, 'config.yaml'), '--out', run]);
    expect(stderr).toContain('already finished');
    expect(stdout).toBe(printed);
    expect(contentOf(run)).toEqual(before);
  });

  test('refuses another config and changed data', async () => {
    const before = contentOf(run);
    expect(await fail('raps', train(run, { 'model.fusion': 'cas' }))).toContain(
      'model.fusion is "uas" there and "cas" here',
    );
    const changed = write('changed.json', Object.fromEntries(Object.entries(jsonIn(validation)).reverse()));
    expect(await fail('raps', train(run, { 'data.validation': changed }))).toContain('data.validation has changed');
    expect(contentOf(run)).toEqual(before);
  });

  test('refuses a foreign folder and a file', async () => {
    mkdirSync(scratch('foreign'));
    const notes = write('foreign/notes.json', 'mine');
    const before = contentOf(scratch('foreign'));
    expect(await fail('raps', train(scratch('foreign')))).toContain('is not a run folder');
    expect(await fail('raps', train(notes))).toContain('is a file');
    expect(contentOf(scratch('foreign'))).toEqual(before);
  });

  test("starts from another run's weights, and with no steps saves and scores them", async () => {
    mkdirSync(scratch('copy'));
    write('copy/.DS_Store', '');
    const { stdout } = await succeed('raps', [
      ...train(scratch('copy'), { init_from: run, seed: 7, 'training.steps': 0 }),
      '--json',
    ]);
    expect(JSON.parse(stdout)).toMatchObject({ steps: 0, results: jsonIn(run, 'metrics.json').results });
    expect(contentOf(scratch('copy', 'best'))['model.safetensors']).toBe(
      contentOf(join(run, 'best'))['model.safetensors'],
    );
  });

  test('stops at a loss that is not finite, and keeps the checkpoints', async () => {
    const out = scratch('diverged');
    const stderr = await fail('raps', train(out, { 'training.learning_rate': 1e30, 'training.warmup_steps': 0 }), 1);
    expect(stderr).toContain('not finite');
    expect(jsonIn(out, 'metrics.json').status).toBe('failed');
    expect([jsonIn(out, 'best', 'checkpoint.json').step, jsonIn(out, 'last', 'checkpoint.json').step]).toEqual([0, 0]);
    expect((await succeed('raps', predict({ run: out }))).stderr).toContain('has not finished');
  });

  test('stops early when validation no longer improves', async () => {
    const stalled = { 'training.learning_rate': 1e-20, 'evaluation.every': 2, 'evaluation.patience': 2 };
    const { stdout, stderr } = await succeed('raps', [...train(scratch('stalled'), stalled), '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ status: 'finished', steps: 4, best_step: 0 });
    expect(stderr).toMatch(/stopping early.*\n.*weights of step 0 are kept/);
  });

  test('names a data file that is not there, and makes no folder', async () => {
    expect(await fail('raps', train(scratch('none'), { 'data.train': scratch() }))).toContain(
      'data.train: there is no file',
    );
    expect(existsSync(scratch('none'))).toBe(false);
  });
});

describe('eval', () => {
  test('repeats the validation score', async () => {
    const { stdout } = await succeed('raps', [
      'eval',
      '--run',
      run,
      '--data',
      example('relations', 'seen.csv'),
      '--json',
    ]);
    expect(JSON.parse(stdout).results.eval).toEqual(jsonIn(run, 'metrics.json').results.validation);
  });

  test('takes another shape of episode, if the file can fill it', async () => {
    const args = ['eval', '--run', run, '--data', validation];
    const { stdout } = await succeed('raps', [...args, '--ways', '5', '--shots', '5', '--episodes', '10']);
    expect(stdout).toMatch(/^validation.json, 5-way 5-shot: .*each query alone.*10 episodes/);
    expect(await fail('raps', [...args, '--ways', '99'])).toContain('too few for 99 ways');
  });
});

describe('predict', () => {
  test('gives each instance its likeliest relation', () => {
    expect(predictions).toHaveLength(jsonIn(queries).length);
    for (const { relation, probabilities } of predictions) {
      const values = Object.values(probabilities);
      expect(Object.keys(probabilities)).toEqual(Object.keys(jsonIn(support)));
      expect(values.reduce((a, b) => a + b)).toBeCloseTo(1, 5);
      expect(probabilities[relation]).toBe(Math.max(...values));
    }
  });

  test("keeps the input's order, and an answer does not depend on its neighbours", async () => {
    const input = write('some.json', jsonIn(queries).slice(2).reverse());
    expectSamePredictions((await succeed('raps', predict({ input }))).stdout, predictions.slice(2).reverse());
  });

  test('takes unequal numbers of shots, and a list of no instances', async () => {
    const [[id, instances], ...others] = Object.entries<unknown[]>(jsonIn(support));
    const unequal = write('unequal.json', Object.fromEntries([[id, instances.slice(0, 1)], ...others]));
    expect(jsonLines((await succeed('raps', predict({ support: unequal }))).stdout)).toHaveLength(predictions.length);
    expect((await succeed('raps', predict({ input: write('empty.json', []) }))).stdout).toBe('');
  });

  test('refuses a support set of one relation', async () => {
    const lone = write('lone.json', Object.fromEntries(Object.entries(jsonIn(support)).slice(0, 1)));
    expect(await fail('raps', predict({ support: lone }))).toContain('has one relation');
  });

  test('explains weights that are cut short or gone', async () => {
    const damaged = scratch('damaged');
    cpSync(run, damaged, { recursive: true });
    const weights = join(damaged, 'best', 'model.safetensors');
    writeFileSync(weights, readFileSync(weights).subarray(0, -4));
    expect(await fail('raps', predict({ run: damaged }))).toContain('model.safetensors is damaged or cut short');
    rmSync(join(damaged, 'best'), { recursive: true });
    expect(await fail('raps', predict({ run: damaged }))).toMatch(
      /has finished, but its model, best\/, is gone.*or delete/,
    );
  });
});

describe('devices', () => {
  // With no cache and no tools on the PATH, there is neither a native library nor a GPU to be found.
  const bare = { HOME: scratch('home'), XDG_CACHE_HOME: scratch('cache'), PATH: scratch('bin') };

  test('WASM agrees with the native backend', async () => {
    expectSamePredictions((await succeed('raps', [...predict(), '--device', 'wasm'])).stdout);
  });

  test('auto falls back to WASM, and says so in one line', async () => {
    const { stdout, stderr } = await succeed('raps', predict(), bare);
    expect(stderr).toMatch(/^Running on WASM.*raps setup.*\n$/);
    expectSamePredictions(stdout);
  });

  test('cuda without a GPU is a usage error', async () => {
    expect(await fail('raps', [...predict(), '--device', 'cuda'], 2, bare)).toContain('no NVIDIA GPU');
  });
});
