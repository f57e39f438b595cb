// Run folders that release 0.1.0 wrote, with its predictions. scripts/fixtures/released-runs.ts makes them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeFileSync } from 'atomically';
import { unzipSync } from 'fflate';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { loadRelationClassifier, loadTagger } from '../../src/api.ts';
import { humsetSchema } from '../../src/config/humset.ts';
import { loadConfig } from '../../src/config/load-config.ts';
import { rapsSchema } from '../../src/config/raps.ts';
import { trainHumset } from '../../src/experiments/humset/train.ts';
import { trainRaps } from '../../src/experiments/raps/train.ts';
import { historyOf, jsonIn, scratchFolder, succeed } from '../support/cli.ts';

const scratch = scratchFolder();
const files = unzipSync(readFileSync(join(import.meta.dirname, '../fixtures/released-runs.zip')));
const released = JSON.parse(Buffer.from(files['predictions.json']).toString());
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
  for (const [path, content] of Object.entries(files)) {
    // Only the configs are told of the move. The models must find their encoder by themselves.
    const moved = path.endsWith('.yaml') ? Buffer.from(content).toString().replaceAll('/released', scratch()) : content;
    writeFileSync(scratch(path), moved, { fsync: false });
  }
});

/** Matches a value whose numbers are each within 1e-5. */
function nearly(value: unknown): unknown {
  if (typeof value === 'number') return expect.closeTo(value, -Math.log10(2e-5));
  if (Array.isArray(value)) return value.map(nearly);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, nearly(item)]));
}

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
  const train = (out: string) => trainRaps(loadConfig('raps', rapsSchema, scratch(`${name}.yaml`), []), out, 'cpu');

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

test.each([
  ['raps', 'recommended', /2-way/],
  ['humset', 'humset', /scalearn-multi/],
] as const)('%s reports on %s', async (program, name, expected) => {
  const { stdout } = await succeed(program, ['report', scratch('finished', name)]);
  expect(stdout).toMatch(expected);
});
