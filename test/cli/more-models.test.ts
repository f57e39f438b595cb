import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { openSafetensors } from '../../src/formats/safetensors.ts';
import {
  EXCERPTS,
  example,
  expectSameTraining,
  fail,
  historyOf,
  jsonIn,
  scratchFolder,
  set,
  start,
  stepsLogged,
  stopWhen,
  succeed,
} from '../support/cli.ts';

const scratch = scratchFolder();
const CATEGORIES = ['sectors', 'pillars_1d', 'pillars_2d'];
const SETTINGS = {
  'data.categories': CATEGORIES,
  'branched.groups': [['sectors', 'pillars_2d']],
  'branched.training.epochs': 2,
  'joint.training.epochs': 2,
  'fusion.training.learning_rate': null,
};
const MODELS = {
  branched: { method: 'branched' },
  joint: { method: 'joint' },
  'scalearn-multi': { heads: 'multi', 'fusion.type': 'scalearn' },
};
const member = (model) => scratch('sweep', `model=${model}`);
const train = (method, out, more = {}) => [
  'train',
  '--config',
  EXCERPTS,
  '--out',
  out,
  ...set({ ...SETTINGS, method, ...more }),
];
const weightsOf = (...stage) => openSafetensors(join(...stage, 'best', 'model.safetensors'));

beforeAll(async () => {
  writeFileSync(scratch('sweep.yaml'), stringify({ base: EXCERPTS, set: SETTINGS, grid: { model: MODELS } }));
  await succeed('humset', ['sweep', '--config', scratch('sweep.yaml'), '--out', scratch('sweep')]);
});

test.each(Object.keys(MODELS))('%s is one stage, whose saved model scores as it did in training', async (model) => {
  const { results, models } = jsonIn(member(model), 'metrics.json');
  expect(models[model].folders).toEqual([model]);
  expect(Object.keys(results.test)).toEqual(CATEGORIES);
  const args = ['eval', '--run', member(model), '--model', model, '--data', example('humset', 'test.jsonl'), '--json'];
  expect(JSON.parse((await succeed('humset', args)).stdout).results.eval).toEqual(results.test);
});

test('the report compares them', async () => {
  const { stdout } = await succeed('humset', ['report', scratch('sweep'), '--control', 'joint']);
  for (const model of Object.keys(MODELS)) expect(stdout).toMatch(new RegExp(`${model}\\W+0\\.\\d{3}`));
});

test('ScaLearn has a rate of its own, and cannot be exported', async () => {
  const run = member('scalearn-multi');
  expect(jsonIn(run, 'scalearn-multi', 'metrics.json').identity.training.learning_rate).toBe(6e-3);
  expect(
    await fail('humset', ['export', '--run', run, '--model', 'scalearn-multi', '--out', scratch('out')]),
  ).toContain('has no "scalearn-multi" model');
});

test('a category in no group has its own branch, and the rate falls to 0.4 of itself each epoch', () => {
  const stage = join(member('branched'), 'branched');
  expect(jsonIn(stage, 'best', 'tagger.json').branches).toEqual([['sectors', 'pillars_2d'], ['pillars_1d']]);
  const rates = historyOf(stage).flatMap(({ learning_rate }) => learning_rate ?? []);
  expect(rates).toEqual([...Array(12).fill(1e-2), ...Array(12).fill(4e-3)]);
});

test.each([
  [[['sector']], '"sector" is not a category'],
  [[['sectors'], ['sectors']], '"sectors" is listed twice'],
])('the groups %j are refused', async (groups, message) => {
  expect(await fail('humset', train('branched', scratch('no'), { 'branched.groups': groups }))).toContain(message);
});

test('an interrupted joint model resumes to the same weights', async () => {
  const [run, args] = [scratch('resumed', 'joint'), train('joint', scratch('resumed'))];
  await stopWhen(start('humset', args), 'SIGINT', () => stepsLogged(run) >= 2);
  expect(jsonIn(run, 'metrics.json').status).toBe('interrupted');
  await succeed('humset', args);
  expectSameTraining(run, join(member('joint'), 'joint'));
});

test.each(['branched', 'joint'])('%s continues with a new category and a new label', async (method) => {
  const out = scratch(`continued-${method}`);
  await succeed(
    'humset',
    train(method, out, {
      init_from: member(method),
      'data.categories': [...CATEGORIES, 'subpillars_1d'],
      'data.labels.sectors': ['Mining'],
      [`${method}.training.epochs`]: 0,
    }),
  );
  const [before, after] = [weightsOf(member(method), method), weightsOf(out, method)];
  for (const name of before.shapes.keys()) {
    const { data } = before.read(name);
    expect(after.read(name).data.slice(0, data.length), name).toEqual(data);
  }
  const [labels, width] = before.shapes.get('heads.sectors.output.weight');
  const added = after.read('heads.sectors.output.weight').data.slice(labels * width);
  expect(added).toHaveLength(width);
  // The joint model's new label starts from its name, as a unit vector.
  if (method === 'joint') expect(Math.hypot(...added)).toBeCloseTo(1, 5);
  expect(after.shapes.has('heads.subpillars_1d.output.bias')).toBe(true);
});
