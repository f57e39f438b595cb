// Encoders and adapters that were saved elsewhere, on the tiny BERT of the fixtures.
import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import { openSafetensors, writeSafetensors } from '../../src/formats/safetensors.ts';
import type { HostTensor } from '../../src/formats/tensor-file.ts';
import { EXCERPTS, example, fail, jsonIn, scratchFolder, set, succeed } from '../support/cli.ts';
import { fixture } from '../support/numeric.ts';

type Tensors = [string, HostTensor][];

const scratch = scratchFolder();
const bert = scratch('bert');
const WORDS = 'bert.embeddings.word_embeddings.weight';
const NORM = 'bert.encoder.layer.1.output.LayerNorm.weight';
const ENCODER = { 'encoder.model': bert, 'encoder.init': 'pretrained', 'encoder.max_length': 32 };

function tensorsIn(...parts: string[]): Tensors {
  const file = openSafetensors(join(...parts));
  return [...file.shapes.keys()].map((name) => [name, file.read(name)]);
}

async function save(path: string, tensors: Tensors): Promise<string> {
  const byName = new Map(tensors);
  const shapes = new Map(tensors.map(([name, { shape }]) => [name, shape]));
  await writeSafetensors(path, shapes, (name) => [(byName.get(name) as HostTensor).data]);
  return path;
}

/** `{'bert-base': state_dict}` on cuda:0, as torch.save wrote it before 1.6: five pickles, then the storages. */
function saveAsCp(path: string, tensors: Tensors): string {
  const text = (value: string): string => `V${value}\n`;
  const tuple = (values: number[]): string => `(${values.map((value) => `I${value}\n`).join('')}t`;
  const entries = tensors.map(([name, { shape, data }]) => {
    const storage = `(${text('storage')}ctorch\nFloatStorage\n${text(name)}${text('cuda:0')}I${data.length}\nNtQ`;
    const strides = [...shape.slice(1), 1];
    return `${text(name)}ctorch._utils\n_rebuild_tensor_v2\n(${storage}I0\n${tuple(shape)}${tuple(strides)}I00\n}tR`;
  });
  const pickles = `I1001\n.}.}${text('bert-base')}}(${entries.join('')}us.(${tensors.map(([name]) => text(name)).join('')}l.`;
  const storages = tensors.flatMap(([, { data }]) => [BigInt64Array.of(BigInt(data.length)), data.slice()]);
  const magic = Buffer.from('80028a0a6cfc9c46f9206aa850192e', 'hex');
  writeFileSync(
    path,
    Buffer.concat([magic, Buffer.from(pickles), ...storages.map(({ buffer }) => Buffer.from(buffer))]),
  );
  return path;
}

const withoutPrefix = (tensors: Tensors): Tensors =>
  tensors.map(([name, tensor]) => [name.replace(/^bert\./, ''), tensor]);
const original: Tensors = withoutPrefix(tensorsIn(fixture('bert', 'model.safetensors'))).map(([name, tensor]) => [
  `bert.${name}`,
  tensor,
]);

/** 53 tokens, as the fixture has, and none of them [unused]. */
function writeVocabulary(folder: string, more: string[] = []): void {
  const letters = range(24).map((index) => String.fromCharCode(97 + index));
  const tokens = [
    '[PAD]',
    '[UNK]',
    '[CLS]',
    '[SEP]',
    '[MASK]',
    ...letters,
    ...letters.map((letter) => `##${letter}`),
    ...more,
  ];
  writeFileSync(join(folder, 'vocab.txt'), `${tokens.join('\n')}\n`);
}

beforeAll(() => {
  mkdirSync(bert);
  for (const file of ['config.json', 'model.safetensors']) cpSync(fixture('bert', file), join(bert, file));
  writeVocabulary(bert);
});

describe('RAPS', () => {
  const train = (out: string, more = {}): string[] => [
    ...['train', '--config', 'tiny', '--out', scratch(out)],
    ...set({ ...ENCODER, 'training.steps': 0, 'evaluation.episodes': 2, ...more }),
  ];

  /** The run's encoder is the fixture's, with four rows more for the markers. */
  function expectFixtureWeights(out: string): void {
    const saved = new Map(tensorsIn(scratch(out, 'best', 'model.safetensors')));
    expect(saved.get(WORDS)?.shape).toEqual([57, 24]);
    expect(new Set(saved.get(WORDS)?.data.slice(53 * 24)).size).toBe(4 * 24);
    for (const [name, { data }] of original.filter(([name]) => !name.includes('pooler'))) {
      expect(saved.get(name)?.data.slice(0, data.length), name).toEqual(data);
    }
  }

  test("reads weights in CP's legacy format, and the saved model does not need them", async () => {
    const weights = saveAsCp(scratch('CP'), withoutPrefix(original));
    await succeed('raps', train('cp', { 'encoder.weights': weights }));
    expectFixtureWeights('cp');
    rmSync(weights);
    const { stdout } = await succeed('raps', [
      'eval',
      '--run',
      scratch('cp'),
      '--data',
      example('relations', 'seen.csv'),
      '--json',
    ]);
    expect(JSON.parse(stdout).results.eval).toEqual(jsonIn(scratch('cp', 'metrics.json')).results.validation);
  });

  test('reads the old names gamma and beta', async () => {
    const oldName = (name: string): string =>
      name.replace('LayerNorm.weight', 'LayerNorm.gamma').replace('LayerNorm.bias', 'LayerNorm.beta');
    const weights = await save(
      scratch('old.safetensors'),
      original.map(([name, tensor]) => [oldName(name), tensor]),
    );
    await succeed('raps', train('old', { 'encoder.weights': weights }));
    expectFixtureWeights('old');
  });

  test('a missing or misshapen tensor is an error', async () => {
    const others = original.filter(([name]) => name !== NORM);
    const missing = await save(scratch('missing.safetensors'), others);
    const misshapen = await save(scratch('misshapen.safetensors'), [
      ...others,
      [NORM, { shape: [2], data: new Float32Array(2) }],
    ]);
    expect(await fail('raps', train('bad', { 'encoder.weights': missing }))).toContain(`${NORM} is missing`);
    expect(await fail('raps', train('bad', { 'encoder.weights': misshapen }))).toContain(
      'has shape [2] where [24] is needed',
    );
  });

  test('weights that are not there, or would not be used, are an error', async () => {
    const weights = { 'encoder.weights': scratch('nowhere.bin') };
    expect(await fail('raps', train('bad', weights))).toContain('encoder.weights: there is no file');
    expect(await fail('raps', train('bad', { ...weights, 'encoder.init': 'random' }))).toContain(
      'encoder.init is random',
    );
  });

  test('a vocabulary larger than the embeddings is an error', async () => {
    cpSync(bert, scratch('larger'), { recursive: true });
    writeVocabulary(scratch('larger'), ['extra']);
    expect(await fail('raps', train('bad', { 'encoder.model': scratch('larger') }))).toContain(
      'the tokenizer has 54 tokens',
    );
  });
});

describe("HumSet with the adapters library's Houlsby adapters", () => {
  const run = scratch('fused');
  const library = (name: string): string => fixture('adapters', 'houlsby', 'adapters', name);
  const fuse = (out: string, more = {}): string[] => [
    ...['fuse', '--heads', 'multi', '--config', EXCERPTS, '--out', out],
    ...set({
      ...ENCODER,
      'data.categories': ['sectors'],
      'adapters.architecture': 'houlsby',
      'adapters.from': [library('a'), library('b'), scratch('c')],
      'training.steps': 2,
      'fusion.training.steps': 2,
      ...more,
    }),
  ];

  beforeAll(async () => {
    // The library writes no prefix for a model that has no head.
    cpSync(library('c'), scratch('c'), { recursive: true });
    await save(scratch('c', 'adapter.safetensors'), withoutPrefix(tensorsIn(library('c'), 'adapter.safetensors')));
    await succeed('humset', fuse(run));
  });

  test('they are fused, unchanged, with one that is trained here', () => {
    const { adapters, layers } = jsonIn(run, 'multi', 'attention.json');
    expect(adapters).toEqual(['sectors', 'a', 'b', 'c']);
    expect(layers).toHaveLength(4);
    const fused = Object.fromEntries(tensorsIn(run, 'multi/best/model.safetensors'));
    for (const name of ['a', 'c'])
      expect(fused).toMatchObject(Object.fromEntries(tensorsIn(library(name), 'adapter.safetensors')));
    expect(Object.keys(fused)).not.toContain(WORDS);
  });

  test('they are refused for another encoder or architecture', async () => {
    cpSync(bert, scratch('other'), { recursive: true });
    for (const encoder of [{ 'encoder.model': scratch('other') }, { 'encoder.init': 'random' }]) {
      expect(await fail('humset', fuse(scratch('refused'), encoder))).toContain('made on another encoder');
    }
    expect(await fail('humset', fuse(scratch('refused'), { 'adapters.architecture': 'pfeiffer' }))).toContain(
      'is a houlsby adapter',
    );
  });

  test('eval needs the frozen encoder as it was', async () => {
    const args = ['eval', '--run', run, '--model', 'multi', '--data', example('humset', 'test.jsonl'), '--json'];
    expect(JSON.parse((await succeed('humset', args)).stdout).results.eval).toEqual(
      jsonIn(run, 'metrics.json').results.test,
    );
    cpSync(bert, scratch('elsewhere'), { recursive: true });
    await save(join(bert, 'model.safetensors'), original.slice(1));
    expect(await fail('humset', args)).toContain('holds other weights than the frozen encoder');
    rmSync(bert, { recursive: true });
    expect(await fail('humset', args)).toMatch(/is missing.*--encoder/);
    const { stdout } = await succeed('humset', [...args, '--encoder', scratch('elsewhere')]);
    expect(JSON.parse(stdout).results.eval).toEqual(jsonIn(run, 'metrics.json').results.test);
  });
});
