import { cpSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { loadRelationClassifier, loadTagger } from '../../src/api.ts';
import { exportRaps } from '../../src/inference/raps-export.ts';
import { exportTagger } from '../../src/inference/tagger-export.ts';
import { meanMacroF1 } from '../../src/models/adapters/metrics.ts';
import { example, fail, jsonIn, jsonLines, scratchFolder, set, succeed } from '../support/cli.ts';
import { nearly, released, unpackReleasedRuns } from '../support/released-runs.ts';

const scratch = scratchFolder();
const [humset, raps] = ['humset', 'recommended'].map((name) => scratch('runs', 'finished', name));
const support = scratch('support.csv');

beforeAll(() => {
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  unpackReleasedRuns(scratch('runs'));
  cpSync(scratch('runs', 'data', 'support.csv'), support);
});

/** Hides the runs and their encoder. */
function hideRuns(): Disposable {
  renameSync(scratch('runs'), scratch('hidden'));
  return { [Symbol.dispose]: () => renameSync(scratch('hidden'), scratch('runs')) };
}

describe('an exported folder, by itself, predicts as its run did', () => {
  test.each(Object.keys(released.humset))('for the tagger %s', async (model) => {
    await exportTagger({ run: humset, model, out: scratch(model) });
    using _ = hideRuns();
    const rows = released.humset[model];
    const tagger = await loadTagger(scratch(model), { device: 'cpu' });
    expect(await tagger.tag(rows.map(({ excerpt }) => excerpt))).toMatchObject(
      rows.map(({ labels, probabilities }) => nearly({ labels, probabilities })),
    );
    tagger.close();
  });

  test.each(Object.keys(released.raps))('for the %s RAPS', async (name) => {
    await exportRaps({ run: scratch('runs', 'finished', name), out: scratch(name) });
    using _ = hideRuns();
    const rows = released.raps[name];
    const classifier = await loadRelationClassifier(scratch(name), support, { device: 'cpu' });
    expect(await classifier.classify(rows.map(({ text, head, tail }) => ({ text, head, tail })))).toMatchObject(
      rows.map(({ relation, probabilities }) => nearly({ relation, probabilities })),
    );
    classifier.close();
  });
});

const findScores = (stdout: string): number[] =>
  ['float32', 'int8'].map((form) => Number(new RegExp(`${form} +(.*)`).exec(stdout)?.[1]));

test('humset export --int8 is smaller, scores both forms, and predicts in 8 bits', async () => {
  // The released runs' encoder is too narrow to be quantised.
  const [run, small, full] = ['probe', 'small', 'full'].map((name) => scratch(name));
  const [train, validation] = ['train', 'validation'].map((name) => example('humset', `${name}.jsonl`));
  const settings = {
    'encoder.model': example('tiny-encoder'),
    'encoder.init': 'random',
    'data.validation': validation,
  };
  await succeed('humset', ['train', train, '--out', run, ...set(settings)]);
  const [float32, int8] = findScores(
    (await succeed('humset', ['export', '--run', run, '--int8', '--out', small])).stdout,
  );
  expect(float32).toBeCloseTo(meanMacroF1(jsonIn(run, 'metrics.json').results.validation), 4);
  expect(Math.abs(int8 - float32)).toBeLessThan(0.05);
  await exportTagger({ run, out: full });
  const measure = (folder: string): number => statSync(join(folder, 'weights.safetensors')).size;
  expect(measure(small) / measure(full)).toBeLessThan(0.4);

  const { stdout } = await succeed('humset', ['predict', '--run', small, '--input', example('humset', 'new.jsonl')]);
  const [{ excerpt, probabilities }] = jsonLines(stdout);
  const [exact] = await (await loadTagger(full)).tag([excerpt]);
  expect(probabilities).toEqual(nearly(exact.probabilities, 0.02));
  expect(probabilities).not.toEqual(nearly(exact.probabilities, 1e-5));
});

test('a model of several parts is scored on the validation rows that were split from its file', async () => {
  const { comparison } = await exportTagger({ run: humset, model: 'single', int8: true, out: scratch('parts') });
  expect(comparison?.float32).toBeCloseTo(
    meanMacroF1(jsonIn(humset, 'metrics.json').models.single.results.validation),
    6,
  );
});

test('raps export --int8 scores both forms, and still exports when the data is gone', async () => {
  const { stdout } = await succeed('raps', ['export', '--run', raps, '--int8', '--out', scratch('small raps')]);
  const [float32, int8] = findScores(stdout);
  expect(float32).toBeCloseTo(jsonIn(raps, 'metrics.json').results.validation.accuracy, 4);
  expect(Math.abs(int8 - float32)).toBeLessThan(0.05);

  rmSync(scratch('runs', 'data'), { recursive: true });
  expect((await exportRaps({ run: raps, int8: true, out: scratch('unscored') })).comparison).toBeUndefined();
  expect(readdirSync(scratch('unscored'))).toContain('export.json');
});

test('predict follows a threshold that is changed in export.json', async () => {
  const path = scratch('multi', 'export.json');
  const { labels, ...manifest } = jsonIn(path);
  const [category, label] = labels.at(-1);
  writeFileSync(path, JSON.stringify({ ...manifest, thresholds: labels.map(() => 2).with(-1, 0) }));
  const [tags] = await (await loadTagger(scratch('multi'))).tag(['Thank you']);
  expect([Object.values(tags.labels).flat(), tags.labels[category]]).toEqual([[label], [label]]);
  writeFileSync(path, JSON.stringify({ ...manifest, thresholds: [0.5] }));
  await expect(loadTagger(scratch('multi'))).rejects.toThrow('thresholds: there must be one for each label');
});

test('mistakes are refused', async () => {
  const folder = scratch('joint');
  await expect(exportTagger({ run: humset, out: folder })).rejects.toThrow('is not empty');
  await expect(exportTagger({ run: folder, out: scratch('again') })).rejects.toThrow('can only predict');
  await expect(loadTagger(folder, { model: 'multi' })).rejects.toThrow('holds only the "joint" model');
  await expect(loadRelationClassifier(folder, support)).rejects.toThrow('Use the humset program');
  const onWasm = ['predict', '--run', folder, '--input', example('humset', 'new.jsonl'), '--int8', '--device', 'wasm'];
  expect(await fail('humset', onWasm)).toContain('--int8 runs on a CPU');

  const weights = readFileSync(join(folder, 'weights.safetensors'));
  weights[weights.length - 1] ^= 1;
  writeFileSync(join(folder, 'weights.safetensors'), weights);
  await expect(loadTagger(folder)).rejects.toThrow('is damaged');
});
