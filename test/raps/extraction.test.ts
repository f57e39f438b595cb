// A tiny model's answers mean little, so these tests set its thresholds, and check what holds whatever it answers.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test, vi } from 'vitest';
import { loadRelationClassifier, loadRelationExtractor } from '../../src/api.ts';
import { range } from '../../src/collections.ts';
import { loadConfig } from '../../src/config/load-config.ts';
import { rapsSchema } from '../../src/config/raps.ts';
import { fromSeed, ParameterSet, saveParameters } from '../../src/engine/parameters.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { trainRaps } from '../../src/experiments/raps/train.ts';
import { evaluateEpisodes, evaluateSupport } from '../../src/inference/relation-scores.ts';
import { dropDoubtful } from '../../src/inference/triples.ts';
import { EntityRecogniser } from '../../src/models/entities/recogniser.ts';
import { example, jsonIn, jsonLines, scratchFolder, succeed } from '../support/cli.ts';

const scratch = scratchFolder();
const [run, lenient, device] = [scratch('run'), scratch('lenient'), 'cpu'];
const companies = (file: string): string => example('relations', 'companies', file);
const support = companies('support.csv');
const NAMES = ['Geely', 'Volvo', 'Skoda'];

function copyRun(folder: string, change: (settings) => object): string {
  cpSync(run, folder, { recursive: true });
  const settings = jsonIn(run, 'best', 'raps.json');
  writeFileSync(join(folder, 'best', 'raps.json'), JSON.stringify({ ...settings, ...change(settings) }));
  return folder;
}

async function extract(texts, options = {}, examples = support) {
  const extractor = await loadRelationExtractor(lenient, examples, { device, ...options });
  return extractor.extract(texts).finally(() => extractor.close());
}

const listPairs = (triples) => new Set(triples.map(({ head, tail }) => [head, tail].sort().join(' ')));

beforeAll(async () => {
  const settings = [`encoder.model=${example('tiny-encoder')}`, 'encoder.init=random', 'training.steps=3'];
  await trainRaps(loadConfig('raps', rapsSchema, 'quickstart', [...settings, 'evaluation.episodes=50']), run, device);
  copyRun(lenient, () => ({ none_threshold: -1000, none_threshold_no_examples: -1000 }));
});

test('a triple has its places, and the score that classifying its pair gives', async () => {
  const text = '😀 No names here.\n\n  Dr. Li said 😀 Geely bought Volvo, not Saab. Geely is Geely.';
  const [{ triples }] = await extract([text], { names: NAMES });
  expect(listPairs(triples)).toEqual(new Set(['Geely Volvo']));
  const classifier = await loadRelationClassifier(lenient, support, { device });
  for (const { head, tail, relation, score, sentence, sentence_start, head_start, tail_start } of triples) {
    expect(sentence).toBe('Dr. Li said 😀 Geely bought Volvo, not Saab.');
    const read = (start: number): string =>
      [...text]
        .slice(sentence_start + start)
        .slice(0, 5)
        .join('');
    expect([head_start, tail_start].map(read)).toEqual([head, tail]);
    const [answer] = await classifier.classify([{ text: sentence, head, tail }]);
    expect(answer).toMatchObject({ relation, score: expect.closeTo(score, 4) });
  }
  classifier.close();
});

test('given spans serve as names do, and descriptions serve without examples', async () => {
  const text = 'Geely bought Volvo.';
  const entities = [0, 13].map((start) => ({ start, end: start + 5 }));
  const relations = [{ relation: 'rival', description: 'two firms compete', symmetric: true }];
  const [spanned] = await extract([{ text, entities }], { relations }, []);
  expect(spanned.triples).toMatchObject([{ relation: 'rival' }]);
  expect(await extract([text], { relations, names: NAMES }, [])).toEqual([spanned]);
  const [{ triples }] = await extract(['Geely bought Volvo, not Skoda.'], { relations, names: NAMES }, []);
  expect(listPairs(triples)).toEqual(new Set(['Geely Volvo', 'Geely Skoda', 'Skoda Volvo']));
});

test('types decide which relations a pair may hold, and an unknown type is refused', async () => {
  const names = [{ name: 'Geely', type: 'org' }, ...['Li', 'Wu'].map((name) => ({ name, type: 'PER' }))];
  const relations = [{ relation: 'partner', head_type: 'ORG', tail_type: ['PER'], symmetric: true }];
  const [{ triples }] = await extract(['Li and Wu joined Geely.'], { names, relations }, []);
  expect(triples.map(({ head, tail }) => `${head} ${tail}`)).toEqual(['Geely Li', 'Geely Wu']);
  await expect(extract([], { names, relations: companies('relations.csv') })).rejects.toThrow(
    'type "LOC", which the list of names does not give. Its types are "org", "PER"',
  );
});

test('a support set that spells a relation in two ways gets a warning', async () => {
  writeFileSync(scratch('slip.csv'), readFileSync(support, 'utf8').replace(',acquired', ',acquired.'));
  using stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  await extract([], { names: NAMES }, scratch('slip.csv'));
  expect(stderr.mock.calls.join()).toContain('spelt alike (1): "acquired." and "acquired"');
});

test('a sentence over a limit is left out and reported, and the others are not', async () => {
  const names = range(21).map((index) => `N${index}`);
  const over = [`${names.join(', ')} met.`, `N0 met N1 ${'again '.repeat(600)}today.`];
  const [{ triples, skipped }] = await extract([[...over, 'N0 met N1.'].join('\n\n')], { names });
  expect(skipped).toEqual(over);
  expect(new Set(triples.map(({ sentence }) => sentence))).toEqual(new Set(['N0 met N1.']));
});

test('an entity model is loaded from a folder, and an encoder without tags is refused', async () => {
  const folder = scratch('tagger');
  cpSync(example('tiny-encoder'), folder, { recursive: true });
  const id2label = { 0: 'B-THING', 1: 'O' };
  using parameters = new ParameterSet();
  // With a classifier of zeros, every word gets the first tag.
  const weights = (name, shape, start) => fromSeed(0)(name, shape, name.includes('classifier') ? () => 0 : start);
  new EntityRecogniser(parameters.from(weights, 'trainable'), readArchitecture(folder), undefined, ['', '']);
  await saveParameters(join(folder, 'model.safetensors'), parameters.all);
  await expect(extract([], { entityModel: folder })).rejects.toThrow('does not tag entities');
  writeFileSync(join(folder, 'config.json'), JSON.stringify({ ...jsonIn(folder, 'config.json'), id2label }));
  const [{ triples }] = await extract(['😀 Volvo'], { entityModel: folder });
  expect([triples[0].head, triples[0].tail, triples[0].head_type].sort()).toEqual(['THING', 'Volvo', '😀']);
});

test('a model that does not read direction is refused for raw text, and one without its threshold for descriptions', async () => {
  const earlier = copyRun(scratch('earlier'), ({ model }) => ({
    model: { ...model, entities: 'spans', negatives: 'batch' },
    none_threshold_no_examples: undefined,
  }));
  await expect(loadRelationExtractor(earlier, support, { names: NAMES })).rejects.toThrow('read direction');
  await expect(loadRelationClassifier(earlier, [], { relations: companies('relations.csv') })).rejects.toThrow(
    'descriptions alone',
  );
});

test("the command writes each triple with its document's passage, or its table's row", async () => {
  const common = ['extract', '--run', lenient, '--relations', companies('relations.csv')];
  const page = await succeed('raps', [...common, '--input', companies('page.txt'), '--names', companies('names.csv')]);
  expect(jsonLines(page.stdout)).toContainEqual(
    expect.objectContaining({ file: companies('page.txt'), head: 'Geely', relation: 'founded by', tail: 'Li Shufu' }),
  );
  expect(page.stderr).toMatch(/triples? from 8 sentences/);

  const entities = '"[[0, 5, ""ORG""], [12, 16, ""LOC""]]"';
  writeFileSync(scratch('rows.csv'), `id,text,entities\na,Nothing.,\nb,=Acme is in Lima.,${entities}\n`);
  await succeed('raps', [...common, '--input', scratch('rows.csv'), '--out', scratch('triples.csv')]);
  expect(readFileSync(scratch('triples.csv'), 'utf8')).toMatch(/"row","id","head".*\n3,"b","'=Acme","based in","Lima"/);

  writeFileSync(scratch('rows.csv'), 'id,text,entities\na,Nothing.,\n');
  await succeed('raps', [...common, '--input', scratch('rows.csv'), '--out', scratch('empty.csv')]);
  expect(readFileSync(scratch('empty.csv'), 'utf8')).toContain('"head","relation","tail"');
});

test("eval scores what predict answers, less the support set's own rows", async () => {
  const [examples, labelled] = ['support.csv', 'labelled.csv'].map((file) => example('relations', file));
  const lines = readFileSync(labelled, 'utf8');
  const more = [
    'Tofu is pressed from curdled soy milk.,Tofu,soy milk,made_from',
    'Io orbits Jupiter.,Io,Jupiter,orbits',
  ];
  writeFileSync(scratch('test.csv'), lines.replace('made_from', 'MADE_FROM') + more.join('\n'));
  const { results } = await evaluateSupport({ run, device, support: examples, data: scratch('test.csv') });
  expect(results.eval).toMatchObject({ rows: 11, sentences: 9, none: { actual: 5 }, micro: { actual: 6 } });
  const classifier = await loadRelationClassifier(run, examples, { device });
  expect(await classifier.score(scratch('test.csv'))).toEqual(results.eval);
  const listed = await classifier.score([
    { text: 'Io orbits Jupiter.', head: 'Io', tail: 'Jupiter', relation: 'none' },
  ]);
  expect(listed).toMatchObject({ rows: 1, none: { actual: 1 } });
  classifier.close();

  const common = ['--run', run, '--support', examples];
  const answers = jsonLines((await succeed('raps', ['predict', ...common, '--input', labelled])).stdout);
  const given = answers.filter(({ relation }) => relation !== 'none');
  const hits = given.filter(({ relation, input_relation }) => relation === input_relation);
  const { stdout } = await succeed('raps', ['eval', ...common, '--data', labelled]);
  expect(stdout).toContain(`Micro F1 ${((2 * hits.length) / (given.length + 6)).toFixed(3)}`);
});

test('episodes without examples use their own threshold, and more episodes of few sentences add no certainty', async () => {
  const request = { run, device, data: example('relations', 'support.csv'), ways: 2 };
  const scoreWith = async (more: object) => (await evaluateEpisodes({ ...request, ...more })).results.eval;
  const described = await scoreWith({ shots: 0 });
  expect(described.none_threshold).toBe(jsonIn(run, 'best', 'raps.json').none_threshold_no_examples);
  expect(await scoreWith({ episodes: 2000 })).toMatchObject({
    sentences: 6,
    ci95: expect.toSatisfy((ci) => ci > 0.25),
  });
});

test('the more candidates a sentence has, the higher all but the best must score', () => {
  const keep = (...scores: number[]) =>
    dropDoubtful(scores.map((score, at) => ({ head: 'A', tail: `B${at}`, score }))).map(({ score }) => score);
  expect(keep(0.3, 0.4)).toEqual([0.4]);
  expect(keep(0.7, 0.6)).toEqual([0.7]);
  expect(keep(0.9, 0.76, 0.7)).toEqual([0.9, 0.76]);
});
