import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { beforeAll, describe, expect, test } from 'vitest';
import { EXCERPTS, example, fail, jsonIn, jsonLines, scratchFolder, set, succeed } from '../support/cli.ts';

const scratch = scratchFolder();
const rows = jsonLines(readFileSync(example('humset', 'train.jsonl'), 'utf8'));
const linesOf = (objects: object[]): string => objects.map((row) => `${JSON.stringify(row)}\n`).join('');

function write(name: string, content: string | Buffer): string {
  writeFileSync(scratch(name), content);
  return scratch(name);
}

function oneFile(path: string, more = {}): string[] {
  const data = { 'data.train': path, 'data.validation': null, 'data.test': null, 'data.categories': null };
  return ['--config', EXCERPTS, ...set({ ...data, ...more })];
}

describe('a tagger from one spreadsheet', () => {
  const run = scratch('sheet-run');
  const predict = (input: string, ...more: string[]): string[] => ['predict', '--run', run, '--input', input, ...more];
  const clean = rows.map(({ lead_id, excerpt, sectors }) => ({ lead_id, excerpt, sectors }));

  beforeAll(async () => {
    const cells = clean.map(({ lead_id, excerpt, sectors }) => [lead_id, excerpt, sectors.join(', ') || 'none']);
    const sheet = stringify([['Report'], [], ['Lead ID', 'Excerpt ', 'sectors'], ...cells], { delimiter: ';' });
    await succeed('humset', [
      'train',
      ...oneFile(write('sheet.csv', Buffer.from(`\ufeff${sheet}`, 'utf16le'))),
      '--out',
      run,
    ]);
  });

  test('scores as one from the clean file does, on splits of its own', async () => {
    const { stdout } = await succeed('humset', [
      'train',
      ...oneFile(write('clean.jsonl', linesOf(clean))),
      '--out',
      scratch('clean-run'),
      '--json',
    ]);
    const { results } = jsonIn(run, 'metrics.json');
    expect(results.test.sectors.rows).toBeGreaterThanOrEqual(18);
    expect(JSON.parse(stdout).results).toEqual(results);
  });

  test("predict keeps the input's columns, and a row's answer is its own", async () => {
    const input = rows.slice(0, 40).map(({ excerpt }, id) => ({ id, excerpt, labels: 'mine' }));
    const all = jsonLines((await succeed('humset', predict(write('all.jsonl', linesOf(input))))).stdout);
    expect(all.map(({ id, excerpt, input_labels }) => ({ id, excerpt, labels: input_labels }))).toEqual(input);
    const [alone] = jsonLines((await succeed('humset', predict(write('one.jsonl', linesOf([input[7]]))))).stdout);
    expect(alone.labels).toEqual(all[7].labels);
    for (const [label, p] of Object.entries(alone.probabilities.sectors))
      expect(p).toBeCloseTo(all[7].probabilities.sectors[label], 6);
  });

  test('its CSV keeps every column, and holds no formula', async () => {
    const input = write('in.csv', 'excerpt,2024,note,note,\n"=1+1 é",-1.5,@a,-2+3,x\n');
    await succeed('humset', predict(input, '--out', scratch('out.csv')));
    const [header, row] = parse(readFileSync(scratch('out.csv')), { bom: true });
    expect(header.slice(0, 7)).toEqual([
      'excerpt',
      '2024',
      'note',
      'note (4)',
      'column (5)',
      'predicted sectors',
      'p(sectors/Education)',
    ]);
    expect(row.slice(0, 5)).toEqual(["'=1+1 é", '-1.5', "'@a", "'-2+3", 'x']);

    const uneven = write('uneven.jsonl', linesOf([{ excerpt: 'a' }, { excerpt: 'b', late: [1] }]));
    const { stdout } = await succeed('humset', predict(uneven, '--format', 'csv'));
    expect(parse(stdout, { bom: true, columns: true }).map(({ late }) => late)).toEqual(['', '[1]']);
  });

  test('--out never overwrites, and a bad row leaves no half of a file', async () => {
    const input = write('bad.jsonl', `${linesOf([{ excerpt: 'a' }])}{"excerpt`);
    expect(await fail('humset', predict(input, '--out', input))).toContain('exists');
    expect(await fail('humset', predict(input, '--out', scratch('half', 'out.csv')))).toContain('line 2');
    expect(readdirSync(scratch('half'))).toEqual([]);
  });

  test('eval scores only the rows that the model has not trained on, unless it is asked to', async () => {
    const args = ['eval', '--run', run, '--data', scratch('sheet.csv'), '--json'];
    const countRows = async (...more: string[]) =>
      JSON.parse((await succeed('humset', [...args, ...more])).stdout).results.eval.sectors.rows;
    const { validation, test } = jsonIn(run, 'metrics.json').results;
    expect(await countRows()).toBe(validation.sectors.rows + test.sectors.rows);
    expect(await countRows('--include-trained')).toBe(rows.length);
  });

  test('a label on every row stops training', async () => {
    const constant = clean.map((row) => ({ ...row, sectors: [...row.sectors, 'Checked'] }));
    const args = ['train', ...oneFile(write('constant.jsonl', linesOf(constant))), '--out', scratch('constant')];
    expect(await fail('humset', args)).toContain('every training row has "Checked"');
  });

  test('init_from adds new labels, and keeps what the old ones have learnt', async () => {
    const later = clean.map((row, index) => ({ ...row, sectors: index % 2 ? ['Agriculture'] : ['health'] }));
    const settings = { init_from: run, 'training.steps': 0 };
    await succeed('humset', [
      'train',
      ...oneFile(write('later.jsonl', linesOf(later)), settings),
      '--out',
      scratch('continued'),
    ]);
    const tagsFrom = async (folder: string) =>
      jsonLines(
        (await succeed('humset', ['predict', '--run', folder, '--input', example('humset', 'new.jsonl')])).stdout,
      )[0].probabilities.sectors;
    const before = Object.entries<number>(await tagsFrom(run)).map(([label, p]) => [label, expect.closeTo(p, 6)]);
    expect(await tagsFrom(scratch('continued'))).toEqual({ ...Object.fromEntries(before), Agriculture: 0.5 });
  });

  test.each([
    ['baseline', ['train', ...set({ method: 'baseline' })]],
    ['multi', ['fuse', '--heads', 'multi']],
  ])('init_from takes a new label and a new category into %s', async (model, command) => {
    const [first, second] = [scratch(`${model}-first`), scratch(`${model}-second`)];
    await succeed('humset', [...command, ...oneFile(scratch('sheet.csv')), '--out', first]);
    const more = clean.map((row, index) => ({
      ...row,
      sectors: index % 3 ? ['Agriculture'] : [],
      tags: [index % 2 ? 'a' : 'b'],
    }));
    const settings = oneFile(write('more.jsonl', linesOf(more)), { init_from: first });
    const { results } = JSON.parse(
      (await succeed('humset', [...command, ...settings, '--out', second, '--json'])).stdout,
    );
    expect(Object.keys(results.test)).toEqual(['sectors', 'tags']);
    expect(Object.keys(results.test.sectors.labels)).toEqual([
      'Education',
      'Food Security',
      'Health',
      'Shelter',
      'WASH',
      'Agriculture',
    ]);
  });
});

describe('check', () => {
  test('reports what is wrong with labelled text, as training does, and writes nothing', async () => {
    const train = [...rows, { ...rows[0], excerpt: 'food '.repeat(99), sectors: ['Helth'] }];
    const validation = [{ ...rows[1], excerpt: 'Trucks wait.', sectors: ['Logistics'] }];
    const settings = oneFile(write('a.jsonl', linesOf(train)), {
      'data.validation': write('b.jsonl', linesOf(validation)),
      'data.categories': ['sectors'],
    });
    const before = readdirSync(scratch());
    const report = JSON.parse((await succeed('humset', ['check', ...settings, '--heads', 'multi', '--json'])).stdout);
    expect(readdirSync(scratch())).toEqual(before);
    expect(report.splits.train.rows).toBe(181);
    expect(report.splits.train.truncated).toBeGreaterThan(0);
    expect(report.counts['sectors/Health']).toEqual({
      train: rows.filter(({ sectors }) => sectors.includes('Health')).length,
      validation: 0,
    });
    expect(report.estimate).toMatchObject({ steps: 24, device: 'cpu' });
    expect(report.warnings).toEqual(
      [
        /fewer than 10.*"Helth"/,
        /no validation row/,
        /will not have.*"Logistics"/,
        /"Health" and "Helth"/,
        /^Documents in both.*1001/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
    const { stderr } = await succeed('humset', ['train', ...settings, '--out', scratch('warned')]);
    for (const warning of report.warnings) expect(stderr).toContain(warning);
  });

  test('reports shared and small relations', async () => {
    const reversed = Object.entries(jsonIn(example('relations', 'train.json'))).map(([relation, instances]) => [
      relation,
      instances.map(({ tokens, h, t }) => ({ tokens, h: t, t: h })),
    ]);
    const validation = write('reversed.json', JSON.stringify(Object.fromEntries(reversed)));
    const args = ['check', '--config', 'tiny', ...set({ 'data.validation': validation })];
    const { stdout } = await succeed('raps', args);
    expect(stdout).toMatch(/Relations in both train and validation \(10\).*\n.*Sentences in both.*\n100 steps/);
    expect(await fail('raps', [...args, ...set({ 'episodes.shots': 12 })])).toMatch(
      /has 12 instances, relation .*needs 13/,
    );
  });
});

test('RAPS trains on one table, holding relations out, and predicts from tables', async () => {
  const table = Object.entries(jsonIn(example('relations', 'train.json'))).flatMap(([relation, instances]) =>
    instances.map(({ tokens, h, t }) => ({ text: tokens.join(' '), head: h[0], tail: t[0], relation })),
  );
  const run = scratch('relations-run');
  const data = {
    'data.train': write('relations.csv', stringify(table, { header: true })),
    'data.validation': null,
    'data.relations': null,
  };
  const train = ['train', '--config', 'tiny', ...set({ ...data, 'training.steps': 2 }), '--out', run];
  expect(await fail('raps', [...train, ...set({ 'episodes.ways': 6 })])).toContain('each need 6 of their own');
  expect(existsSync(run)).toBe(false);
  const { stderr } = await succeed('raps', train);
  expect(stderr).toContain('5 of its 10 relations are held out');
  expect(stderr).not.toContain('in both');

  const files = ['--support', example('relations', 'support.csv'), '--input', example('relations', 'new.csv')];
  const { stdout } = await succeed('raps', ['predict', '--run', run, ...files, '--format', 'csv']);
  const [header, ...answers] = parse(stdout, { bom: true });
  expect(header).toEqual([
    'id',
    'text',
    'head',
    'tail',
    'predicted relation',
    'p(directed_by)',
    'p(has_currency)',
    'p(made_from)',
    'error',
  ]);
  expect(answers.map(([id]) => id)).toEqual(['1', '2', '3']);

  const support = `${readFileSync(example('relations', 'support.csv'), 'utf8')}Ada met Bo,Ada,Bo,None,\n`;
  const input = Buffer.from('text,head,tail\nTea grows,tea,Goa\nCaf\xe9 is from Goa,Caf\xe9,Goa\n', 'latin1');
  const messy = ['--support', write('none.csv', `\ufeff${support}`), '--input', write('messy.csv', input)];
  const options = ['--encoding', 'windows-1252', '--out', scratch('messy.jsonl')];
  expect(await fail('raps', ['predict', '--run', run, ...messy, ...options])).toContain('an answer in 1 row');
  expect(jsonLines(readFileSync(scratch('messy.jsonl'), 'utf8'))).toMatchObject([
    { relation: null, error: expect.stringContaining('line 2: the tail "Goa" is not in the sentence') },
    { head: 'Café', relation: expect.any(String), declined: false, probabilities: { none: expect.any(Number) } },
  ]);
});
