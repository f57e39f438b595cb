import { appendFileSync, renameSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { Random } from '../../src/engine/random.ts';
import {
  contentOf,
  expectSameTraining,
  fail,
  jsonIn,
  scratchFolder,
  set,
  start,
  stepsLogged,
  stopWhen,
  succeed,
  until,
} from '../support/cli.ts';

const scratch = scratchFolder();
const unbroken = scratch('unbroken');

// Many episodes make an evaluation long enough to interrupt.
const SETTINGS = {
  'data.train': scratch('easy.json'),
  'data.validation': scratch('easy-validation.json'),
  'model.encoder_dropout': true,
  'training.steps': 40,
  'training.bias_correction': true,
  'training.learning_rate': 3e-3,
  'evaluation.every': 20,
  'evaluation.episodes': 2000,
};
const train = (out: string, more = {}): string[] => [
  'train',
  '--config',
  'tiny',
  '--out',
  out,
  ...set({ ...SETTINGS, ...more }),
];

/** One word among random letters gives the relation away, so that a few steps beat the untrained model. */
function easyRelations(seed: string): object {
  const random = new Random(seed);
  const instance = (word: string): object => ({
    tokens: [...random.sample([...'abcdefghijklmnopqrstuvwxyz'], 8), word],
    h: ['', '', [[random.integer(4)]]],
    t: ['', '', [[4 + random.integer(4)]]],
  });
  const words = ['food', 'water', 'river', 'city', 'school'];
  return Object.fromEntries(words.map((word) => [word, Array.from({ length: 30 }, () => instance(word))]));
}

beforeAll(async () => {
  writeFileSync(scratch('easy.json'), JSON.stringify(easyRelations('letters')));
  writeFileSync(scratch('easy-validation.json'), JSON.stringify(easyRelations('other letters')));
  await succeed('raps', train(unbroken));
  expect(jsonIn(unbroken, 'metrics.json').best_step).toBeGreaterThan(0);
});

test('Ctrl-C saves, between steps and in an evaluation, and the run goes on after a move', async () => {
  const out = scratch('interrupted');
  const stopped = await stopWhen(start('raps', train(out)), 'SIGINT', () => stepsLogged(out) >= 3);
  expect(stopped).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('Stopped and saved') });
  expect(jsonIn(out, 'metrics.json').status).toBe('interrupted');
  expect(jsonIn(out, 'last', 'checkpoint.json').step).toBe(stepsLogged(out));

  await stopWhen(start('raps', train(out)), 'SIGINT', () => stepsLogged(out) >= 20);
  expect(jsonIn(out, 'last', 'checkpoint.json')).toMatchObject({ step: 20, evaluated_step: 0 });

  renameSync(out, scratch('moved'));
  expect((await succeed('raps', train(scratch('moved')))).stderr).toContain('resuming at step 20 of 40');
  expectSameTraining(scratch('moved'), unbroken);
});

test('a live run is refused, and after kill -9 it goes on from its last checkpoint', async () => {
  const out = scratch('killed');
  const live = start('raps', train(out, { 'training.checkpoint_minutes': 0 }));
  try {
    await until(live, () => stepsLogged(out) >= 5);
    live.child.kill('SIGSTOP');
    expect(await fail('raps', train(out))).toContain('Another process is training');
  } finally {
    live.child.kill('SIGKILL');
    await live.ended;
  }
  expect(jsonIn(out, 'metrics.json').status).toBe('running');

  // This time there are steps after the checkpoint, which must be taken again.
  const { stderr } = await stopWhen(start('raps', train(out)), 'SIGKILL', () => stepsLogged(out) >= 25);
  expect(stderr).toMatch(/resuming at step [1-9]/);
  appendFileSync(join(out, 'history.jsonl'), '{"event":"st');
  await succeed('raps', train(out));
  expectSameTraining(out, unbroken);
});

test('a damaged checkpoint is explained, and nothing is lost', async () => {
  const out = scratch('damaged');
  await stopWhen(start('raps', train(out)), 'SIGINT', () => stepsLogged(out) >= 1);
  truncateSync(join(out, 'last', 'optimizer.safetensors'), 1000);
  const before = { best: contentOf(join(out, 'best')), history: contentOf(out)['history.jsonl'] };
  expect(await fail('raps', train(out))).toMatch(/optimizer.safetensors is damaged.*to train from the start, delete/);
  expect({ best: contentOf(join(out, 'best')), history: contentOf(out)['history.jsonl'] }).toEqual(before);
});
