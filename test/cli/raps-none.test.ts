import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { sum } from '../../src/collections.ts';
import { openSafetensors } from '../../src/formats/safetensors.ts';
import { example, jsonIn, jsonLines, scratchFolder, set, succeed } from '../support/cli.ts';

const scratch = scratchFolder();
const run = scratch('run');
const file = (name) => example('relations', `${name}.json`);
const SETTINGS = {
  'encoder.model': example('tiny-encoder'),
  'encoder.init': 'random',
  'data.train': file('train'),
  'data.validation': file('validation'),
  'data.test': scratch('test.json'),
  'data.relations': file('relations'),
  'training.steps': 20,
  'training.learning_rate': 1e-3,
  'evaluation.episodes': 100,
};
const train = (out, more = {}) =>
  succeed('raps', ['train', '--config', 'recommended', '--out', out, ...set({ ...SETTINGS, ...more })]);

async function predictions(...options) {
  const args = ['predict', '--run', run, '--support', file('support'), '--input', file('train'), ...options];
  return jsonLines((await succeed('raps', args)).stdout);
}

beforeAll(() => {
  // With their entities exchanged, the training sentences are other instances.
  const exchanged = Object.entries(jsonIn(file('train'))).map(([relation, instances]) => [
    relation,
    instances.map(({ tokens, h, t }) => ({ tokens, h: t, t: h })),
  ]);
  writeFileSync(scratch('test.json'), JSON.stringify(Object.fromEntries(exchanged)));
  return train(run);
});

test("the threshold is validation's, in testing, in eval and in the saved model", async () => {
  const { validation, test } = jsonIn(run, 'metrics.json').results;
  expect(validation.none_threshold).toEqual(expect.any(Number));
  expect(test.none_threshold).toBe(validation.none_threshold);
  expect(jsonIn(run, 'best', 'raps.json').none_threshold).toBe(validation.none_threshold);
  const { stdout } = await succeed('raps', ['eval', '--run', run, '--data', scratch('test.json'), '--json']);
  expect(JSON.parse(stdout).results.eval).toEqual(test);
  expect((await succeed('raps', ['report', run])).stdout).toMatch(/15% none.*50% none/);
});

test('predict answers "none" for some rows, unless it must answer, and the probabilities are the same', async () => {
  const [free, forced] = [await predictions(), await predictions('--always-answer')];
  expect(free.map(({ relation }) => relation)).toContain('none');
  for (const [row, { relation, probabilities }] of forced.entries()) {
    expect(probabilities[relation]).toBe(Math.max(...Object.values(probabilities)));
    expect(sum(Object.values(probabilities))).toBeCloseTo(1);
    expect(free[row].probabilities).toEqual(probabilities);
    expect([relation, 'none']).toContain(free[row].relation);
  }
});

test.each([
  [-100, 'made_from'],
  [100, 'none'],
])('one relation is enough to ask about: with a threshold of %d, the answer is %s', async (none_threshold, answer) => {
  const copy = scratch(answer);
  cpSync(run, copy, { recursive: true });
  writeFileSync(
    join(copy, 'best', 'raps.json'),
    JSON.stringify({ ...jsonIn(run, 'best', 'raps.json'), none_threshold }),
  );
  writeFileSync(scratch('one.json'), JSON.stringify({ made_from: jsonIn(file('support')).made_from }));
  // For a symmetric relation, the threshold is the only rule.
  writeFileSync(scratch('one.csv'), 'relation,symmetric\nmade_from,yes\n');
  const answers = await predictions('--run', copy, '--support', scratch('one.json'), '--relations', scratch('one.csv'));
  expect(new Set(answers.map(({ relation }) => relation))).toEqual(new Set([answer]));
});

test('the final encoder is a mix of the trained weights and the starting ones', async () => {
  await train(scratch('start'), { 'training.steps': 0, 'model.answers_none': false });
  await train(scratch('mixed'), { init_from: scratch('start'), 'model.answers_none': false });
  // `run` has taken the same steps from the same random weights, and those are not mixed in.
  const [start, trained, mixed] = [scratch('start'), run, scratch('mixed')].map(
    (each) =>
      openSafetensors(join(each, 'best', 'model.safetensors')).read('bert.encoder.layer.0.output.dense.weight').data,
  );
  expect(trained).not.toEqual(start);
  expect([...mixed]).toEqual([...trained].map((value, at) => expect.closeTo(0.65 * value + 0.35 * start[at], 6)));
});

test('a run of no steps from another keeps all its weights, the frozen ones too', async () => {
  await train(scratch('copy'), { init_from: run, seed: 7, 'training.steps': 0 });
  const [before, after] = [run, scratch('copy')].map((each) =>
    openSafetensors(join(each, 'best', 'model.safetensors')),
  );
  expect([...after.shapes.keys()]).toContain('bert.embeddings.word_embeddings.weight');
  for (const name of before.shapes.keys()) expect(after.read(name).data, name).toEqual(before.read(name).data);
});
