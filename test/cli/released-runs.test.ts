// Run folders that release 0.1.0 wrote still predict, resume and report.
import { cpSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { writeFileSync } from 'atomically';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { loadRelationClassifier, loadTagger } from '../../src/api.ts';
import { humsetSchema } from '../../src/config/humset.ts';
import { loadConfig } from '../../src/config/load-config.ts';
import { rapsSchema } from '../../src/config/raps.ts';
import { trainHumset } from '../../src/experiments/humset/train.ts';
import { trainRaps } from '../../src/experiments/raps/train.ts';
import { hashFile, writeJson } from '../../src/files.ts';
import { historyOf, jsonIn, scratchFolder, succeed } from '../support/cli.ts';
import { nearly, released, unpackReleasedRuns } from '../support/released-runs.ts';

const scratch = scratchFolder();
const STEPS = 30;

/** Each tagger's stage that was stopped, and the settings that select it. */
const TAGGERS = [
  ['adapters', 'adapters/sectors', []],
  ['baseline', 'baseline/sectors', ['method=baseline']],
  ['branched', 'branched', ['method=branched']],
  ['joint', 'joint', ['method=joint']],
  ['single', 'single/sectors', []],
  ['multi', 'multi', []],
  ['scalearn-single', 'scalearn-single/sectors', ['fusion.type=scalearn']],
  ['scalearn-multi', 'scalearn-multi', ['fusion.type=scalearn']],
] as const;

beforeAll(() => {
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  unpackReleasedRuns(scratch());
});

async function expectResumed(run: string, resume: () => Promise<unknown>): Promise<void> {
  const before = historyOf(run);
  expect(jsonIn(run, 'metrics.json').status).toBe('interrupted');
  await resume();
  expect(jsonIn(run, 'metrics.json')).toMatchObject({ status: 'finished', steps: STEPS });
  const after = historyOf(run);
  expect(after.slice(0, before.length)).toEqual(before);
  expect(listLosses(run)).toHaveLength(STEPS);
}

function listLosses(run: string): unknown[] {
  return historyOf(run).flatMap(({ event, loss }) => (event === 'step' ? [loss] : []));
}

describe.each(['paper', 'recommended'])('RAPS, %s', (name) => {
  const finished = scratch('finished', name);
  // The packaged `recommended` has changed since the release, so its runs go on with their own copy of the config.
  const findConfig = (out: string) => (name === 'paper' ? scratch('paper.yaml') : join(out, 'config.yaml'));
  const train = (out: string) => trainRaps(loadConfig('raps', rapsSchema, findConfig(out), []), out, 'cpu');

  test('predicts as it did', async () => {
    const rows = released.raps[name];
    const classifier = await loadRelationClassifier(finished, scratch('data', 'support.csv'), { device: 'cpu' });
    const answers = await classifier.classify(rows.map(({ text, head, tail }) => ({ text, head, tail })));
    classifier.close();
    expect(answers).toMatchObject(rows.map(({ relation, probabilities }) => nearly({ relation, probabilities })));
  });

  test('is still the finished run of its config', async () => {
    const { results } = jsonIn(finished, 'metrics.json');
    expect((await train(finished)).results).toEqual(results);
    const saved = loadConfig('raps', rapsSchema, join(finished, 'config.yaml'), []);
    expect((await trainRaps(saved, finished, 'cpu')).results).toEqual(results);
  });

  // The encoder has no dropout, so only rounding separates these from the release's own steps.
  test('resumes with the losses of an unbroken run', async () => {
    const stopped = scratch('stopped', name);
    await expectResumed(stopped, () => train(stopped));
    expect(listLosses(stopped).slice(0, 12)).toEqual(nearly(listLosses(finished).slice(0, 12)));
  });
});

describe.each(TAGGERS)('the tagger %s', (model, stage, settings) => {
  const finished = scratch('finished', 'humset');
  const train = (out: string) =>
    trainHumset(loadConfig('humset', humsetSchema, scratch('humset.yaml'), [...settings]), model, out, 'cpu');

  test('predicts as it did', async () => {
    const rows = released.humset[model];
    const tagger = await loadTagger(finished, { model, device: 'cpu' });
    const answers = await tagger.tag(rows.map(({ excerpt }) => excerpt));
    tagger.close();
    expect(answers).toMatchObject(rows.map(({ labels, probabilities }) => nearly({ labels, probabilities })));
  });

  test('is still the finished run of its config', async () => {
    const { models } = jsonIn(finished, 'metrics.json');
    expect((await train(finished)).results).toEqual(models[model].results);
    const saved = loadConfig('humset', humsetSchema, join(finished, stage, 'config.yaml'), []);
    expect((await trainHumset(saved, model, finished, 'cpu')).results).toEqual(models[model].results);
  });

  test('resumes, and is scored on the rows that the release held out', async () => {
    const stopped = scratch('stopped', model === 'adapters' ? 'adapters' : 'humset');
    await expectResumed(join(stopped, stage), () => train(stopped));
    const countPositives = (root: string): unknown[] =>
      Object.values(jsonIn(root, stage, 'metrics.json').results).map(({ sectors }) =>
        Object.values(sectors.labels).map(({ support }) => support),
      );
    expect(countPositives(stopped)).toEqual(countPositives(finished));
  });
});

describe('a run whose files would now be refused', () => {
  /** A copy of a released run, as if it had been given these files. */
  async function copyRun(from: string, out: string, paths: Record<string, string>): Promise<void> {
    cpSync(from, out, { recursive: true });
    const hashes: Record<string, string> = {};
    for (const [key, path] of Object.entries(paths)) hashes[key] = await hashFile(path);
    for (const path of globSync(join(out, '**/metrics.json'))) {
      const { data, identity, ...metrics } = jsonIn(dirname(path), 'metrics.json');
      writeJson(path, {
        ...metrics,
        data: { ...data, ...hashes },
        identity: {
          ...identity,
          files: { ...identity.files, ...hashes },
          ...(paths.validation && { data: { ...identity.data, split: undefined } }),
        },
      });
    }
    for (const path of globSync(join(out, '**/config.yaml'))) {
      const config = parse(readFileSync(path, 'utf8'));
      writeFileSync(path, JSON.stringify({ ...config, data: { ...config.data, ...paths } }));
    }
  }

  async function trainAgain(status: string, name: string, paths: Record<string, string>, settings: string[] = []) {
    const out = scratch(name);
    await copyRun(scratch('finished', 'recommended'), out, paths);
    writeJson(join(out, 'metrics.json'), { ...jsonIn(out, 'metrics.json'), status });
    return trainRaps(loadConfig('raps', rapsSchema, join(out, 'config.yaml'), settings), out, 'cpu');
  }

  const twice = { train: scratch('data', 'train.json'), validation: scratch('data', 'train.json') };

  test('gives its results if it has finished, but only to its own config', async () => {
    const { results } = jsonIn(scratch('finished', 'recommended'), 'metrics.json');
    const train = scratch('guessed.csv');
    writeFileSync(train, Buffer.from('text,head,tail,relation\nOrléans is in France,Orléans,France,NA', 'latin1'));
    expect((await trainAgain('finished', 'twice', twice)).results).toEqual(results);
    expect((await trainAgain('finished', 'guessed', { train })).results).toEqual(results);
    await expect(trainAgain('finished', 'other', twice, ['seed=99'])).rejects.toThrow('holds a different run: seed');
  });

  test('says what to do if it has stopped, and has no rows to be scored on', async () => {
    await expect(trainAgain('interrupted', 'stopped-twice', twice)).rejects.toThrow('Train afresh with another --out');
  });

  test('says the same of a tagger whose table is now mended', async () => {
    const [train, out] = [scratch('hxl.csv'), scratch('stopped-hxl')];
    const rows = Array.from({ length: 40 }, (_, row) => `Camp ${row} needs help,${row % 2 ? 'Health' : 'WASH'},flood`);
    writeFileSync(train, ['excerpt,sectors,hazards', '#description,#sector,#crisis', ...rows].join('\n'));
    await copyRun(scratch('finished', 'humset'), out, { train });
    const config = loadConfig('humset', humsetSchema, join(out, 'joint', 'config.yaml'), []);
    expect((await trainHumset(config, 'joint', out, 'cpu')).status).toBe('finished');
    writeJson(join(out, 'joint', 'metrics.json'), { ...jsonIn(out, 'joint', 'metrics.json'), status: 'interrupted' });
    await expect(trainHumset(config, 'joint', out, 'cpu')).rejects.toThrow('Train afresh with another --out');
  });
});

test.each([
  ['raps', 'recommended', /2-way/],
  ['humset', 'humset', /scalearn-multi/],
] as const)('%s reports on %s', async (program, name, expected) => {
  const { stdout } = await succeed(program, ['report', scratch('finished', name)]);
  expect(stdout).toMatch(expected);
});
