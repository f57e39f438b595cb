import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { Random } from '../../src/engine/random.ts';
import {
  contentOf,
  EXCERPTS,
  example,
  expectSameTraining,
  fail,
  jsonLines,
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
// Saving at every step makes most kills land in a save.
const SETTINGS = set({
  'model.encoder_dropout': true,
  'training.steps': 40,
  'evaluation.every': 4,
  'evaluation.episodes': 20,
  'training.checkpoint_minutes': 0,
});
const train = (out: string): string[] => ['train', '--config', 'tiny', '--out', out, ...SETTINGS];
const predict = (run: string, input = example('relations', 'new.csv')): string[] => [
  'predict',
  '--run',
  run,
  '--support',
  example('relations', 'support.csv'),
  '--input',
  input,
];
const checkpointsOf = (run: string): object[] => ['best', 'last'].map((name) => contentOf(join(run, name)));

async function interrupted(name: string): Promise<string> {
  await stopWhen(start('raps', train(scratch(name))), 'SIGINT', () => stepsLogged(scratch(name)) >= 5);
  return scratch(name);
}

/** Root may write anywhere, unless it gives that right up. */
const AS_USER = process.getuid?.() === 0 ? ['setpriv', '--bounding-set=-dac_override', '--inh-caps=-dac_override'] : [];

function makeReadOnly(folder: string): void {
  execFileSync('chmod', ['-R', 'a-w', folder]);
  onTestFinished(() => void execFileSync('chmod', ['-R', 'u+w', folder]));
}

function flipLastBit(path: string): void {
  const bytes = readFileSync(path);
  bytes[bytes.length - 2] ^= 1;
  writeFileSync(path, bytes);
}

beforeAll(() => succeed('raps', train(unbroken)));

test('kill -9 at random moments changes nothing in the result', async () => {
  const out = scratch('killed');
  const random = new Random('kills');
  for (let step = 1; step < 30; step += 4) {
    const running = start('raps', train(out));
    await until(running, () => stepsLogged(out) >= step);
    await setTimeout(random.integer(60));
    running.child.kill('SIGKILL');
    await running.ended;
    if (stepsLogged(out) === 40) break;
  }
  await succeed('raps', train(out));
  expectSameTraining(out, unbroken);
});

test('a write that finds no room is explained, and the run goes on later', async () => {
  const out = await interrupted('full');
  const before = checkpointsOf(out);
  const NODE_OPTIONS = `--import=${new URL('../support/full-disk.js', import.meta.url)}`;
  expect(await fail('raps', train(out), 1, { NODE_OPTIONS })).toMatch(/ENOSPC.*no room to write.*intact\.\n$/);
  expect(checkpointsOf(out)).toEqual(before);
  await succeed('raps', train(out));
  expectSameTraining(out, unbroken);
});

test('a read-only run predicts, and is not trained', async () => {
  const out = await interrupted('read-only');
  const before = contentOf(out);
  makeReadOnly(out);
  const [trained, predicted] = await Promise.all(
    [train(out), predict(out)].map((args) => start('raps', args, {}, AS_USER).ended),
  );
  expect([trained.code, trained.stderr]).toEqual([1, expect.stringMatching(/\nEACCES.*read-only.*permissions.*\n$/)]);
  expect(jsonLines(predicted.stdout)).toHaveLength(3);
  expect(contentOf(out)).toEqual(before);
});

test('report on a read-only run names the cause and the remedy', async () => {
  const out = scratch('read-only-finished');
  cpSync(unbroken, out, { recursive: true });
  makeReadOnly(out);
  const { code, stderr } = await start('raps', ['report', out], {}, AS_USER).ended;
  expect([code, stderr]).toEqual([1, expect.stringMatching(/EACCES.*read-only.*--out/)]);
});

test('predict leaves no file behind after Ctrl-C', async () => {
  writeFileSync(scratch('long.csv'), `text,head,tail\n${'a b,a,b\n'.repeat(100_000)}`);
  const folder = scratch('stopped-predictions');
  const running = start('raps', [...predict(unbroken, scratch('long.csv')), '--out', join(folder, 'answers.jsonl')]);
  const isWriting = (): boolean =>
    existsSync(folder) && readdirSync(folder).some((name) => statSync(join(folder, name)).size > 0);
  expect((await stopWhen(running, 'SIGINT', isWriting)).code).not.toBe(0);
  expect(readdirSync(folder)).toEqual([]);
});

test('a model that never beat step 0 says so wherever it is used', async () => {
  const out = scratch('unimproved');
  const args = [...train(out), ...set({ 'training.steps': 1, 'training.learning_rate': 1e-12 })];
  await succeed('raps', args);
  for (const use of [args, predict(out), ['report', out]]) {
    expect((await succeed('raps', use)).stderr).toContain('never beat its validation score at step 0');
  }
});

test('one wrong bit in a checkpoint is found', async () => {
  const out = await interrupted('flipped');
  flipLastBit(join(out, 'last', 'optimizer.safetensors'));
  expect(await fail('raps', train(out))).toContain('optimizer.safetensors is damaged');
  cpSync(unbroken, scratch('flipped-best'), { recursive: true });
  flipLastBit(scratch('flipped-best', 'best', 'model.safetensors'));
  expect(await fail('raps', predict(scratch('flipped-best')))).toContain('model.safetensors is damaged');
});

test('a closed stdout ends predict quietly', async () => {
  writeFileSync(scratch('many.csv'), `text,head,tail\n${'a b,a,b\n'.repeat(50_000)}`);
  const { child, ended } = start('raps', predict(unbroken, scratch('many.csv')));
  const [exited, said] = [once(child, 'exit'), []];
  ended.catch(() => {});
  child.stderr.on('data', (text) => said.push(`${text}`));
  await once(child.stdout, 'readable');
  child.stdout.destroy();
  expect([await exited, said]).toEqual([[0, null], []]);
});

test('a YAML alias bomb is refused', async () => {
  const levels = Array.from(
    { length: 12 },
    (_, level) => `k${level + 1}: &k${level + 1} [${`*k${level}, `.repeat(9)}]`,
  );
  writeFileSync(scratch('bomb.yaml'), ['k0: &k0 [a]', ...levels].join('\n'));
  expect(await fail('raps', ['train', '--config', scratch('bomb.yaml')])).toContain('Excessive alias count');
});

test('categories and labels named __proto__ and ../x stay names', async () => {
  const names = ['__proto__', '../x', 'constructor'];
  const rows = jsonLines(readFileSync(example('humset', 'test.jsonl'), 'utf8')).map(({ excerpt }, row) =>
    Object.fromEntries([['excerpt', excerpt], ...names.map((name) => [name, [names[row % 3]]])]),
  );
  writeFileSync(scratch('names.json'), JSON.stringify(rows));
  const out = scratch('names', 'run');
  const data = set({
    'data.train': scratch('names.json'),
    'data.validation': null,
    'data.test': null,
    'data.categories': null,
  });
  await succeed('humset', ['fuse', '--heads', 'single', '--config', EXCERPTS, '--out', out, ...data]);
  await succeed('humset', ['report', out]);
  await succeed('humset', ['export', '--run', out, '--out', join(out, 'export')]);
  const [{ probabilities }] = jsonLines(
    (await succeed('humset', ['predict', '--run', out, '--input', scratch('names.json')])).stdout,
  );
  expect(Object.keys(probabilities)).toEqual(names);
  for (const byLabel of Object.values(probabilities)) expect(Object.keys(byLabel)).toEqual(names.toSorted());
  expect(readdirSync(scratch('names'))).toEqual(['run']);
  expect(existsSync(join(out, 'x'))).toBe(false);
});

test('a token is in no file of a run, and in no message', async () => {
  const out = scratch('token');
  const { stdout, stderr } = await succeed('raps', [...train(out), '--json'], { HF_TOKEN: 'test-token' });
  const files = Object.keys(contentOf(out)).map((name) => readFileSync(join(out, name), 'latin1'));
  expect([stdout, stderr, ...files].filter((text) => text.includes('test-token'))).toEqual([]);
});
