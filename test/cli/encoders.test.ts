// The commands on the tiny encoders of the newer families, and with a prompt.
import { cpSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import { chooseLearningRate } from '../../src/experiments/pretrained.ts';
import { loadTokenizer } from '../../src/formats/tokenizer.ts';
import { EXCERPTS, example, fail, historyOf, jsonIn, jsonLines, scratchFolder, set, succeed } from '../support/cli.ts';
import { fixture } from '../support/numeric.ts';

const scratch = scratchFolder();
const LETTERS = range(24).map((index) => String.fromCharCode(97 + index));
const VOCABULARY = ['[PAD]', '[UNK]', '[CLS]', '[SEP]', '[MASK]', ...LETTERS, ...LETTERS.map((each) => `##${each}`)];
const PROMPTS = { prompts: { query: 'a b ', document: 'c ' }, default_prompt_name: 'query' };

/** Gives the settings that name a copy of a fixture, which declares a prompt. */
function makeEncoder(family: string, name = family, changes = {}): Record<string, unknown> {
  cpSync(fixture(family), scratch(name), { recursive: true });
  writeFileSync(
    scratch(name, 'config.json'),
    JSON.stringify({ ...jsonIn(fixture(family), 'config.json'), ...changes }),
  );
  writeFileSync(scratch(name, 'vocab.txt'), VOCABULARY.join('\n'));
  writeFileSync(scratch(name, 'config_sentence_transformers.json'), JSON.stringify(PROMPTS));
  return { 'encoder.model': scratch(name), 'encoder.init': 'pretrained', 'encoder.max_length': 32 };
}

const trainRaps = (out: string, settings: object): string[] => [
  ...['train', '--config', 'tiny', '--out', scratch(out)],
  ...set({ 'training.steps': 2, 'evaluation.episodes': 20, ...settings }),
];
const trainHumset = (out: string, settings: object): string[] => [
  ...['train', '--config', EXCERPTS, '--out', scratch(out)],
  ...set({ 'training.steps': 2, 'data.categories': ['sectors'], ...settings }),
];
const readPrompt = (...folder: string[]): string[] =>
  loadTokenizer(scratch(...folder))
    .opening.slice(1)
    .map((id) => VOCABULARY[id]);

describe.each(['distilbert', 'mpnet', 'modernbert'])('%s', (family) => {
  test('RAPS trains with the declared prompt, and the saved model scores the same', async () => {
    const out = `${family}-raps`;
    expect((await succeed('raps', trainRaps(out, makeEncoder(family)))).stderr).toContain('starts with "a b "');
    expect(readPrompt(out, 'best')).toEqual(['a', 'b']);
    const data = example('relations', 'seen.csv');
    const { stdout } = await succeed('raps', ['eval', '--run', scratch(out), '--data', data, '--json']);
    expect(JSON.parse(stdout).results.eval).toEqual(jsonIn(scratch(out, 'metrics.json')).results.validation);
  });
});

test('encoder.prompt is taken as typed, is part of the run, and is never given as the reason for a label', async () => {
  const settings = { ...makeEncoder('modernbert'), method: 'joint', 'encoder.prompt': 'q: ' };
  await succeed('humset', trainHumset('prompted', settings));
  expect(jsonIn(scratch('prompted', 'metrics.json')).identity.encoder.prompt).toBe('q: ');
  expect(readPrompt('prompted', 'joint', 'best')).toEqual(['q', '[UNK]']);
  const other = trainHumset('prompted', { ...settings, 'encoder.prompt': '' });
  expect(await fail('humset', other)).toContain('encoder.prompt is "q: " there and not set here');

  writeFileSync(scratch('input.jsonl'), '{"excerpt": "dig a well"}\n');
  const input = ['--input', scratch('input.jsonl'), '--explain'];
  const [row] = jsonLines((await succeed('humset', ['predict', '--run', scratch('prompted'), ...input])).stdout);
  const words = Object.values<string[]>(row.words.sectors).flat();
  expect(words).not.toEqual([]);
  expect(['dig', 'a', 'well']).toEqual(expect.arrayContaining(words));
});

test('a run that continues another keeps its prompt, and warns of any other', async () => {
  const settings = { ...makeEncoder('distilbert'), 'training.steps': 0 };
  await succeed('raps', trainRaps('first', { ...settings, 'encoder.prompt': 'd e ' }));
  const continued = { ...settings, init_from: scratch('first') };
  await succeed('raps', trainRaps('second', continued));
  expect(readPrompt('second', 'best')).toEqual(['d', 'e']);
  const { stderr } = await succeed('raps', trainRaps('third', { ...continued, 'encoder.prompt': '' }));
  expect(stderr).toContain('was trained with the prompt "d e "');
});

test('a prompt that leaves no room, or an option that is not implemented, is refused', async () => {
  const long = { ...makeEncoder('mpnet'), 'encoder.prompt': 'a '.repeat(25) };
  expect(await fail('raps', trainRaps('refused', long))).toContain("The prompt takes 25 of a text's 32 tokens");
  const biased = makeEncoder('modernbert', 'biased', { norm_bias: true });
  expect(await fail('raps', trainRaps('refused', biased))).toMatch(/norm_bias.*standard ModernBERT/);
});

test("the joint model's rate follows the encoder's size", async () => {
  const findRate = (hidden_size, num_hidden_layers) => chooseLearningRate({ hidden_size, num_hidden_layers });
  expect([findRate(384, 12), findRate(768, 6), findRate(768, 12), findRate(1024, 24)]).toEqual([
    1.5e-4, 1.5e-4, 5e-5, 2e-5,
  ]);

  const wide = { ...makeEncoder('distilbert', 'wide', { dim: 771, n_layers: 1 }), 'encoder.init': 'random' };
  const training = { 'training.learning_rate': null, 'training.warmup_steps': 0, 'training.steps': 1 };
  const few = { 'data.max_train_rows': 40, 'training.batch_size': 2, 'encoder.max_length': 10 };
  await succeed('humset', trainHumset('auto', { ...wide, ...training, ...few, method: 'joint' }));
  expect(historyOf(scratch('auto', 'joint')).find(({ event }) => event === 'step')?.learning_rate).toBe(2e-5);
});
