import { cpSync, existsSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import { Random } from '../../src/engine/random.ts';
import { openSafetensors } from '../../src/formats/safetensors.ts';
import {
  contentOf,
  EXCERPTS,
  example,
  expectSameTraining,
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

const scratch = scratchFolder();
const run = scratch('run');
const CATEGORIES = ['sectors', 'pillars_1d'];

const SETTINGS = {
  'data.categories': CATEGORIES,
  'data.train': scratch('easy.json'),
  'data.validation': scratch('easy-validation.json'),
  'training.epochs': 2,
  'fusion.training.epochs': 2,
  'fusion.heads_from_adapters': false,
  'evaluation.every': 12,
};
const options = (out: string, more = {}): string[] => [
  '--config',
  EXCERPTS,
  '--out',
  out,
  ...set({ ...SETTINGS, ...more }),
];
const fuse = (heads: string, out: string, more = {}): string[] => ['fuse', '--heads', heads, ...options(out, more)];

function adapterWeights(...parts: string[]): Record<string, Float32Array> {
  const file = openSafetensors(join(...parts));
  const names = [...file.shapes.keys()].filter((name) => name.includes('.adapters.sectors.'));
  expect(names).not.toEqual([]);
  return Object.fromEntries(names.map((name) => [name, file.read(name).data]));
}

/** Words among random letters give the labels away, so that a few steps beat the untrained model. */
function easyRows(seed: string): object[] {
  const random = new Random(seed);
  return range(192).map((row) => {
    const [word, sector] = row % 2 ? ['food', 'Food Security'] : ['health', 'Health'];
    const [other, pillar] = row % 4 < 2 ? ['camp', 'Displacement'] : ['price', 'Context'];
    const words = [word, word, other, other, ...random.sample([...'abcdefghijklmnopqrstuvwxyz'], 3)];
    return { excerpt: random.sample(words, words.length).join(' '), sectors: [sector], pillars_1d: [pillar] };
  });
}

let adaptersAfterMulti: Record<string, string>;
let table: string;

beforeAll(async () => {
  writeFileSync(scratch('easy.json'), JSON.stringify(easyRows('letters')));
  writeFileSync(scratch('easy-validation.json'), JSON.stringify(easyRows('other letters')));
  await succeed('humset', fuse('multi', scratch('first-place')));
  // Every test below therefore uses an experiment that has been moved.
  renameSync(scratch('first-place'), run);
  writeFileSync(join(run, 'adapters', '.DS_Store'), '');
  cpSync(join(run, 'adapters', 'sectors'), join(run, 'adapters', 'sectors copy'), { recursive: true });
  adaptersAfterMulti = contentOf(join(run, 'adapters'));
  await succeed('humset', ['train', ...options(run, { method: 'baseline', 'baseline.training.steps': 2 })]);
  table = (await succeed('humset', fuse('single', run, { 'fusion.training.epochs': 1 }))).stdout;
});

describe('one folder for every model', () => {
  test('single and multi share their adapters, which stay frozen', () => {
    expect(contentOf(join(run, 'adapters'))).toEqual(adaptersAfterMulti);
    const trained = adapterWeights(run, 'adapters/sectors/best/model.safetensors');
    expect(adapterWeights(run, 'multi/best/model.safetensors')).toEqual(trained);
    expect(adapterWeights(run, 'single/pillars_1d/best/model.safetensors')).toEqual(trained);
  });

  test('the top metrics and the table hold them all', () => {
    const { models, ...metrics } = jsonIn(run, 'metrics.json');
    expect(metrics).toMatchObject({ status: 'finished', model: 'single', runtime: { backend: 'tensorflow' } });
    expect(metrics.results).toEqual(models.single.results);
    expect(models.adapters.folders).toEqual(['adapters/sectors', 'adapters/pillars_1d']);
    expect(Object.keys(metrics.results.test.sectors.by_lang)).toEqual(['en', 'es', 'fr']);
    expect(table).toMatch(/baseline\W+adapters\W+single\W+multi/);
    // An epoch has 12 steps, and a fusion's total includes its adapters'.
    expect(table).toMatch(/total training steps\W+4\W+48\W+72\W+72\W/);
    expect(historyOf(join(run, 'multi'))[0]).toMatchObject({
      event: 'evaluation',
      epoch: 0,
      macro_f1: expect.any(Number),
    });
  });

  test('attention is saved by target, layer and adapter', () => {
    const { attention } = jsonIn(run, 'metrics.json').models.single;
    expect(Object.keys(attention)).toEqual(CATEGORIES);
    expect(attention.sectors.adapters).toEqual(CATEGORIES);
    expect(attention.sectors.mean.map(([a, b]: number[]) => a + b)).toEqual([
      expect.closeTo(1, 4),
      expect.closeTo(1, 4),
    ]);
  });

  test('a stage with other settings is refused before anything changes', async () => {
    const before = contentOf(run);
    expect(await fail('humset', fuse('multi', run, { 'adapters.reduction': 4 }))).toContain(
      'adapters.reduction is 2 there and 4 here',
    );
    expect(await fail('humset', fuse('multi', run, { 'fusion.targets': ['sector'] }))).toContain(
      '"sector" is not a category',
    );
    expect(contentOf(run)).toEqual(before);
  });

  test("a failed stage does not leave an earlier command's results at the top", async () => {
    const out = scratch('failed');
    cpSync(run, out, { recursive: true, filter: (path) => path !== join(run, 'multi') });
    expect(await fail('humset', fuse('multi', out, { 'fusion.training.learning_rate': 1e30 }), 1)).toContain(
      'not finite',
    );
    const { status, model, results, timing, models } = jsonIn(out, 'metrics.json');
    expect([status, model, results, timing]).toEqual(['failed', 'multi', undefined, undefined]);
    expect(Object.keys(models)).toEqual(['baseline', 'adapters', 'single']);
  });

  test("init_from starts each stage from its counterpart's weights", async () => {
    const out = scratch('continued');
    await succeed('humset', fuse('multi', out, { init_from: run, 'training.epochs': 0, 'fusion.training.epochs': 0 }));
    expect(jsonIn(out, 'metrics.json').results).toEqual(jsonIn(run, 'multi', 'metrics.json').results);
  });
});

test("a fusion's head starts from its adapter's, label by label", async () => {
  const [out, adapter] = [scratch('reordered'), join(run, 'adapters', 'sectors')];
  const settings = {
    'data.categories': ['sectors'],
    'data.labels.sectors': ['Health', 'Food Security'],
    'adapters.from': [adapter],
    'fusion.heads_from_adapters': true,
    'fusion.training.epochs': 0,
  };
  await succeed('humset', fuse('multi', out, settings));
  const headOf = (stage: string): number[] => [
    ...openSafetensors(join(stage, 'best/model.safetensors')).read('heads.sectors.4.weight').data,
  ];
  const trained = headOf(adapter);
  expect(headOf(join(out, 'multi'))).toEqual([
    ...trained.slice(trained.length / 2),
    ...trained.slice(0, trained.length / 2),
  ]);
});

test('the pipeline goes on after Ctrl-C and kill -9, and ends as an unbroken one does', async () => {
  const out = scratch('broken');
  const args = fuse('multi', out, { 'training.checkpoint_minutes': 0 });
  const stages = ['adapters/sectors', 'adapters/pillars_1d', 'multi'];
  const stopIn = (stage: string, signal: NodeJS.Signals, step: number) =>
    stopWhen(start('humset', args), signal, () => stepsLogged(join(out, stage)) >= step);

  expect((await stopIn(stages[0], 'SIGINT', 12)).code).toBe(1);
  expect(jsonIn(out, 'metrics.json').status).toBe('interrupted');
  expect(existsSync(join(out, stages[1]))).toBe(false);
  await stopIn(stages[1], 'SIGKILL', 5);
  await stopIn(stages[2], 'SIGKILL', 3);
  const { stderr } = await succeed('humset', args);
  expect(stderr).toMatch(/Already finished: adapters\/sectors, adapters\/pillars_1d\..*multi: resuming at step [1-9]/s);
  for (const stage of stages) {
    expect(jsonIn(run, stage, 'metrics.json').best_step, stage).toBeGreaterThan(0);
    expectSameTraining(join(out, stage), join(run, stage));
  }
});

test.each(['baseline', 'adapters', 'single', 'multi'])('eval repeats the test scores of %s', async (model) => {
  const { stdout } = await succeed('humset', [
    'eval',
    '--run',
    run,
    '--data',
    example('humset', 'test.jsonl'),
    '--model',
    model,
    '--json',
  ]);
  expect(JSON.parse(stdout).results.eval).toEqual(jsonIn(run, 'metrics.json').models[model].results.test);
});

describe('predict', () => {
  // Each word is one token, so the long text's last passage is exactly `ending`.
  const ROOM = 62;
  const [opening, ending] = ['the ', 'food '].map((word) => word.repeat(ROOM));
  const predict = ['predict', '--run', run, '--input', scratch('rows.jsonl')];
  let rows: { labels: Record<string, string[]>; probabilities: Record<string, Record<string, number>> }[];
  let said: string;

  beforeAll(async () => {
    const texts = [opening, ending, opening.repeat(3) + ending, ''];
    writeFileSync(scratch('rows.jsonl'), texts.map((excerpt) => `${JSON.stringify({ excerpt })}\n`).join(''));
    const { stdout, stderr } = await succeed('humset', predict);
    [rows, said] = [jsonLines(stdout), stderr];
  });

  test('uses the best model on validation, with its thresholds', () => {
    const { models } = jsonIn(run, 'metrics.json');
    const quality = (name: string): number =>
      CATEGORIES.reduce((total, category) => total + models[name].results.validation[category].macro_f1, 0);
    const [best] = Object.keys(models).sort((a, b) => quality(b) - quality(a));
    expect(said).toContain(`Using the "${best}" model`);
    const tuned = models[best].results.validation.sectors.labels;
    for (const { labels, probabilities } of rows) {
      expect(labels.sectors).toEqual(
        Object.keys(tuned).filter((label) => probabilities.sectors[label] >= tuned[label].threshold),
      );
    }
  });

  test("tags a long text's last passage, and gives an empty text no labels", () => {
    const [first, last, long] = rows.map(({ probabilities }) => Object.values(probabilities).flatMap(Object.values));
    expect(last.some((value, label) => value > first[label] + 1e-3)).toBe(true);
    for (const [label, value] of long.entries())
      expect(value).toBeGreaterThan(Math.max(first[label], last[label]) - 1e-5);
    expect(rows[3].labels).toEqual({ sectors: [], pillars_1d: [] });
  });

  test('WASM agrees with the native backend', async () => {
    const valuesOf = (tags: typeof rows): number[] =>
      tags.flatMap(({ probabilities }) => Object.values(probabilities).flatMap(Object.values));
    const { stdout } = await succeed('humset', [...predict, '--device', 'wasm']);
    expect(valuesOf(jsonLines(stdout))).toEqual(valuesOf(rows).map((value) => expect.closeTo(value, 4)));
  });
});

describe('export', () => {
  const exported = scratch('exported');
  const from = { 'adapters.from': CATEGORIES.map((name) => join(exported, 'adapters', name)) };

  beforeAll(() => succeed('humset', ['export', '--run', run, '--model', 'single', '--out', exported]).then(() => {}));

  test('writes each part, and never over another export', async () => {
    for (const part of ['adapters', 'heads', 'fusions'])
      expect(readdirSync(join(exported, part))).toEqual(CATEGORIES.toSorted());
    expect(await fail('humset', ['export', '--run', run, '--out', exported])).toContain('is not empty');
  });

  test('its adapters are fused again without training, for the chosen targets only', async () => {
    const out = scratch('round-trip');
    await succeed(
      'humset',
      fuse('single', out, { ...from, 'fusion.targets': ['sectors'], 'fusion.training.epochs': 0 }),
    );
    expect(existsSync(join(out, 'adapters'))).toBe(false);
    expect(readdirSync(join(out, 'single'))).toEqual(['sectors']);
    expect(adapterWeights(out, 'single/sectors/best/model.safetensors')).toEqual(
      adapterWeights(run, 'adapters/sectors/best/model.safetensors'),
    );
  });

  test('adapters from another encoder are refused', async () => {
    // The seed sets a random encoder's weights.
    for (const adapters of [from, { 'adapters.from': [join(run, 'adapters', 'sectors')] }]) {
      expect(await fail('humset', fuse('multi', scratch('other'), { ...adapters, seed: 1 }))).toContain(
        'made on another encoder',
      );
    }
  });
});
