import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { beforeAll, expect, test } from 'vitest';
import { openPromise as openZip } from 'yauzl';
import { findTestInputs } from '../../src/data/codalab.ts';
import { Random } from '../../src/engine/random.ts';
import { example, fail, jsonIn, jsonLines, scratchFolder, set, succeed } from '../support/cli.ts';

const scratch = scratchFolder();
const SHAPES = [
  [5, 1],
  [5, 5],
  [10, 1],
  [10, 5],
];
const instances = jsonIn(example('relations', 'train.json'));
const UNTRAINED = set({ 'training.steps': 0, 'evaluation.episodes': 2 });

function episodesOf(ways, shots) {
  const random = new Random(ways, shots);
  return [0, 1, 2, 3].map((label) => {
    const relation = random.sample(Object.keys(instances), ways);
    const drawn = relation.map((id) => random.sample(instances[id], shots + 1));
    return { meta_train: drawn.map((each) => each.slice(1)), meta_test: drawn[label][0], relation };
  });
}

function inputs(name, edit = (episode) => episode) {
  mkdirSync(scratch(name));
  for (const [ways, shots] of SHAPES) {
    writeFileSync(
      scratch(name, `test_wiki_input-${ways}-${shots}.json`),
      JSON.stringify(episodesOf(ways, shots).map(edit)),
    );
  }
  return scratch(name);
}

async function filesIn(path) {
  const zip = await openZip(path);
  const files = {};
  for await (const entry of zip.eachEntry()) files[entry.fileName] = await json(await zip.openReadStreamPromise(entry));
  return files;
}

const submit = (run, input, out) => ['submit', '--run', scratch(run), '--input', input, '--out', scratch(out)];

beforeAll(() => succeed('raps', ['train', '--config', 'tiny', ...UNTRAINED, '--out', scratch('run')]));

test('answers each episode as predict does, and never overwrites a file', async () => {
  const args = submit('run', inputs('whole'), 'whole.zip');
  await succeed('raps', args);
  const files = await filesIn(scratch('whole.zip'));
  expect(Object.keys(files)).toEqual(SHAPES.map((shape) => `pred-${shape.join('-')}.json`));
  expect(Object.values(files).map(({ length }) => length)).toEqual([4, 4, 4, 4]);

  for (const [index, { meta_train, meta_test, relation }] of episodesOf(10, 5).entries()) {
    writeFileSync(
      scratch('support.json'),
      JSON.stringify(Object.fromEntries(relation.map((id, at) => [id, meta_train[at]]))),
    );
    writeFileSync(scratch('query.json'), JSON.stringify([meta_test]));
    const paths = ['--support', scratch('support.json'), '--input', scratch('query.json')];
    const [predicted] = jsonLines((await succeed('raps', ['predict', '--run', scratch('run'), ...paths])).stdout);
    expect(relation[files['pred-10-5.json'][index]]).toBe(predicted.relation);
  }
  expect(await fail('raps', args)).toMatch(/whole\.zip exists/);
});

test('inputs without relation names are explained, and suit a sweep of Proto-BERT', async () => {
  const folder = inputs('nameless', ({ relation, ...rest }) => rest);
  expect(await fail('raps', submit('run', folder, 'nameless.zip'))).toMatch(/does not name its episodes' relations/);
  expect(existsSync(scratch('nameless.zip'))).toBe(false);

  writeFileSync(scratch('shapes.yaml'), 'base: tiny\ngrid: { episodes.ways: [5, 10], episodes.shots: [1, 5] }');
  const protoBert = set({ 'model.fusion': 'none', 'data.validation': example('relations', 'train.json') });
  await succeed('raps', [
    'sweep',
    '--config',
    scratch('shapes.yaml'),
    ...UNTRAINED,
    ...protoBert,
    '--out',
    scratch('sweep'),
  ]);
  const { stderr } = await succeed('raps', submit('sweep', folder, 'nameless.zip'));
  for (const [ways, shots] of SHAPES)
    expect(stderr).toMatch(new RegExp(`input-${ways}-${shots}.*ways=${ways},episodes.shots=${shots}`));

  rmSync(scratch('sweep', 'episodes.ways=10,episodes.shots=5'), { recursive: true });
  expect(await fail('raps', submit('sweep', folder, 'short.zip'))).toMatch(/no finished 10-way 5-shot run/);
});

test('refuses episodes of another shape, and a missing input', async () => {
  const folder = inputs('cut', (episode) => ({ ...episode, meta_train: episode.meta_train.slice(1) }));
  expect(await fail('raps', submit('run', folder, 'cut.zip'))).toMatch(/episode 1: "meta_train" must be a list of 5/);
  rmSync(scratch('cut', 'test_wiki_input-10-1.json'));
  expect(await fail('raps', submit('run', folder, 'cut.zip'))).toMatch(/no file named like test_wiki_input-10-1/);
});

test("finds the inputs under the names that RAPS's own scripts use", () => {
  const folder = scratch('relid');
  mkdirSync(folder);
  const paths = SHAPES.map(([ways, shots]) => scratch('relid', `${ways}-${shots}-test-relid.json`));
  for (const path of paths) writeFileSync(path, '[]');
  expect(findTestInputs(folder)).toEqual(SHAPES.map(([ways, shots], index) => ({ path: paths[index], ways, shots })));
});
