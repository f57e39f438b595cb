// The analyst's loop, on rows of keywords, which even an encoder with random weights tells apart.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { loadTagger } from '../../src/api.ts';
import { example, fail, jsonIn, jsonLines, scratchFolder, set, succeed } from '../support/cli.ts';

const scratch = scratchFolder();
const run = scratch('run');
const ENCODER = set({ 'encoder.model': scratch('encoder'), 'encoder.init': 'random' });
const [TRAIN, TEST] = ['train', 'test'].map((split) => example('humset', 'keywords', `${split}.jsonl`));

const rows = jsonLines(readFileSync(TRAIN, 'utf8'));
const WRONG = rows.findIndex(({ excerpt }) => excerpt.includes('water'));
const toSheet = (own: typeof rows): string =>
  `id,Note,Sector\n${own.map(({ excerpt, sectors }, row) => `r${row},${excerpt},${sectors[0] ?? 'none'}\n`).join('')}`;

let printed: string;
beforeAll(async () => {
  // With small weights, the layers hardly mix tokens, and a word's state stands for that word.
  cpSync(example('keyword-encoder'), scratch('encoder'), { recursive: true });
  const architecture = { ...jsonIn(scratch('encoder'), 'config.json'), initializer_range: 0.02 };
  writeFileSync(scratch('encoder', 'config.json'), JSON.stringify(architecture));
  const tagged = toSheet(rows.with(WRONG, { ...rows[WRONG], sectors: ['Shelter'] }));
  writeFileSync(scratch('sheet.csv'), `${tagged}new,school and water,\n`);
  const args = ['train', scratch('sheet.csv'), '--out', run, ...ENCODER, ...set({ 'data.text': 'Note' })];
  printed = (await succeed('humset', args)).stdout;
});

test('a file is enough: every row is scored, and every label gets a verdict', async () => {
  const { model, results } = jsonIn(run, 'metrics.json');
  expect([model, results.cross_validated, results.validation.Sector.rows]).toEqual(['probe', true, rows.length]);
  expect(results.validation.Sector.macro_f1).toBeGreaterThan(0.8);
  expect(printed).toMatch(/Food Security\W+reliable/);

  expect((await succeed('humset', ['report', run])).stdout).toBe(printed);
  const page = readFileSync(join(run, 'report', 'report.html'), 'utf8');
  expect(page.match(/<h2>(.*?)</)?.[1]).toBe('Which labels can be trusted?');
  expect(page).not.toContain('<img');
  expect(page).toContain('worst mistakes');
  expect(page).not.toContain('means over seeds');
});

test('review finds the row that was given a wrong label', async () => {
  const [first] = jsonLines((await succeed('humset', ['review', '--run', run])).stdout);
  expect(first).toMatchObject({ line: WRONG + 2, id: `r${WRONG}`, tagged: 'Shelter' });
  expect(['add WASH', 'remove Shelter']).toContain(`${first.advice} ${first.label}`);
});

test('suggest passes over labelled and repeated rows', async () => {
  const texts = [rows[0].excerpt, 'water tents', 'Water, tents!', '', 'zzz'];
  writeFileSync(scratch('pool.jsonl'), texts.map((Note) => `${JSON.stringify({ Note })}\n`).join(''));
  const { stdout } = await succeed('humset', [
    'suggest',
    '--run',
    run,
    '--input',
    scratch('pool.jsonl'),
    '--rows',
    '5',
  ]);
  expect(
    jsonLines(stdout)
      .map(({ line }) => line)
      .sort(),
  ).toEqual([2, 5]);
});

test("without a file, suggest picks from the training file's untagged rows", async () => {
  const picked = jsonLines((await succeed('humset', ['suggest', '--run', run])).stdout);
  expect(picked).toMatchObject([{ id: 'new', line: rows.length + 2 }]);
});

test('predict explains each label by its keyword, and counts the labels', async () => {
  const { stdout, stderr } = await succeed('humset', ['predict', '--run', run, '--input', TEST, '--explain']);
  const explained = jsonLines(stdout).filter(
    ({ sectors, labels }) => sectors[0] === 'Education' && labels.Sector.includes('Education'),
  );
  expect(explained.length).toBeGreaterThan(2);
  for (const { words } of explained) expect(words.Sector.Education[0]).toBe('school');
  expect(stderr).not.toContain('Warning');
  expect(stderr).toMatch(/Tagged 40 rows.*\n {2}Sector: .*Education \(\d+\)/);
});

test('the API explains too, if it is asked to', async () => {
  const tagger = await loadTagger(run, { device: 'cpu' });
  const [[plain], [explained]] = [
    await tagger.tag(['flood school']),
    await tagger.tag(['flood school'], { explain: true }),
  ];
  tagger.close();
  expect(explained).toMatchObject(plain);
  expect([plain.words, explained.words?.Sector.Education[0]]).toEqual([undefined, 'school']);
});

test('label names alone give a model, which says that it is unscored, and can be continued', async () => {
  const named = scratch('named');
  // A random encoder matches positions as much as words, and these two always come first, as a name does.
  writeFileSync(scratch('labels.csv'), 'category,label\nSector,flood\nSector,fighting\n');
  const { stdout } = await succeed('humset', ['train', '--labels', scratch('labels.csv'), '--out', named, ...ENCODER]);
  expect(stdout).toContain('unscored');
  const tagged = await succeed('humset', ['predict', '--run', named, '--input', TEST]);
  expect(tagged.stderr).toContain('unscored');
  const answers = jsonLines(tagged.stdout);
  for (const label of ['flood', 'fighting']) {
    const [likeliest] = answers.toSorted((a, b) => b.probabilities.Sector[label] - a.probabilities.Sector[label]);
    expect(likeliest.excerpt).toContain(label);
  }

  const more = [...ENCODER, ...set({ 'data.text': 'Note', init_from: named })];
  const { results } = JSON.parse(
    (await succeed('humset', ['train', scratch('sheet.csv'), '--out', scratch('next'), '--json', ...more])).stdout,
  );
  expect(results.validation.Sector).toMatchObject({ rows: rows.length, absent: ['flood', 'fighting'] });
});

test('with nothing to train on, it says what to give', async () => {
  expect(await fail('humset', ['train'])).toContain('--labels FILE');
});
