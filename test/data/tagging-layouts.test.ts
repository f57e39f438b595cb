// One small corpus, as each tool exports it, must give the same labels.
import { stringify } from 'csv-stringify/sync';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { splitCells } from '../../src/data/label-separators.ts';
import { type LabelOptions, readLabelledFile } from '../../src/data/labelled-text.ts';
import { labelKey } from '../../src/data/labels.ts';
import { scratchFiles } from './scratch-files.ts';

vi.mock('../../src/progress.ts');
const file = scratchFiles();
const json = JSON.stringify;

const LABELS = ['Cash', 'Food', 'Tents'];
const CORPUS = Array.from({ length: 12 }, (_, id) => ({
  id,
  text: `Camp number ${id} has asked for help.`,
  names: [['Cash'], ['Food'], ['Cash', 'Food'], ['Food', 'Tents']][id % 4],
}));
const EXPECTED = CORPUS.map(({ text, names }) => [text, names]);

type Entry = (typeof CORPUS)[number];
const flags = (names: string[], prefix = '') =>
  Object.fromEntries(LABELS.map((label) => [prefix + label, Number(names.includes(label))]));
const choices = (names: string[]) => (names.length > 1 ? { choices: names } : names[0]);
const annotation = (names: string[]) => ({ result: [{ from_name: 'need', value: { choices: names } }] });
const csv = (rows: object[]): string => file('rows.csv', stringify(rows, { header: true }));
const jsonl = (rows: object[]): string => file('rows.jsonl', rows.map((row) => json(row)).join('\n'));

async function read(path: string, options?: LabelOptions) {
  return (await readLabelledFile(path, options)).rows.map(({ text, labels }) => [text, ...labels]);
}

describe('layouts', () => {
  const tables: Record<string, (entry: Entry) => object | object[]> = {
    doccano: ({ id, text, names }) => ({ id, text, label: names.join('#'), Comments: '' }),
    'Label Studio, flat': ({ id, text, names }) => ({ annotation_id: id, annotator: 1, need: choices(names), text }),
    'spaCy cats': ({ text, names }) => ({ text, cats: flags(names) }),
    KoboToolbox: ({ text, names }) => ({
      text,
      agreed: 'yes',
      'a/need': names.join(' '),
      ...flags(names, 'a/need/'),
      _index: 1,
    }),
    'names with flags': ({ text, names }) => ({
      text,
      categories: Object.entries(flags(names))
        .map((pair) => pair.join('-'))
        .join(';'),
    }),
    'one row for each label': ({ text, names }) => names.map((label) => ({ text, label })),
    'columns with unusual names': ({ id, text, names }) => ({
      region: `r${id % 2}`,
      story: text,
      asked: names.join(', '),
    }),
    'Disaster Response': ({ id, text, names }) => ({
      id,
      message: text,
      original: `Kan nimewo ${id} mande èd.`,
      genre: id % 2 ? 'news' : 'direct',
      related: id === 5 ? 2 : id % 2,
      child_alone: 0,
      ...flags(names),
    }),
  };
  const objects: typeof tables = {
    'Label Studio tasks': ({ id, text, names }) => ({
      id,
      data: { text },
      annotations: [{ ...annotation(['Tents']), was_cancelled: true }, annotation(names)],
    }),
    'Prodigy choices': ({ text, names }) => ({
      text,
      options: LABELS.map((text, id) => ({ id, text })),
      accept: names.map((name) => LABELS.indexOf(name)),
      answer: 'accept',
    }),
    'Prodigy decisions': ({ text, names }) =>
      LABELS.map((label) => ({ text, label, answer: names.includes(label) ? 'accept' : 'reject' })),
    'nested text': ({ text, names }) => ({ post: { body: text }, tags: names }),
  };

  test.each(Object.entries(tables))('%s as CSV', async (_, convert) => {
    expect(await read(csv(CORPUS.flatMap(convert)))).toEqual(EXPECTED);
  });

  test.each(Object.entries({ ...tables, ...objects }))('%s as JSON Lines', async (_, convert) => {
    expect(await read(jsonl(CORPUS.flatMap(convert)))).toEqual(EXPECTED);
  });

  test.each([
    ['multi-hot', (names: string[]) => Object.values(flags(names))],
    ['positions', (names: string[]) => names.map((name) => LABELS.indexOf(name))],
  ])('%s lists are named by data.labels', async (_, toNumbers) => {
    const rows = CORPUS.map(({ text, names }) => ({ text, labels: toNumbers(names) }));
    await expect(read(jsonl(rows))).rejects.toThrow("--set 'data.labels.labels=[");
    for (const write of [csv, jsonl]) expect(await read(write(rows), { labels: { labels: LABELS } })).toEqual(EXPECTED);
    await expect(read(jsonl(rows), { labels: { labels: ['Cash', 'Food'] } })).rejects.toThrow(
      'does not fit the 2 labels',
    );
  });

  test('dotted paths name nested columns', async () => {
    const rows = CORPUS.map(({ text, names }) => ({ post: { body: text, title: text }, review: [{ tags: names }] }));
    await expect(read(jsonl(rows))).rejects.toThrow(/data.text=post.body\n.*data.text=post.title/);
    expect(await read(jsonl(rows), { text: 'post.body', categories: ['review.0.tags'] })).toEqual(EXPECTED);
  });

  test.each([
    ['two columns of labels', { also: 'names' }, /data.categories=\[asked\]'\n.*data.categories=\[also\]/],
    ['labels beside a 0/1 column', { also: 'flag' }, /data.labels.labels=\[also\]'\n.*data.categories=\[asked\]/],
  ])('%s are for the user to choose', async (_, { also }, message) => {
    const path = csv(
      CORPUS.map(({ id, text, names }) => ({
        text,
        asked: names.join(';'),
        also: also === 'flag' ? id % 2 : names.join('|'),
      })),
    );
    await expect(read(path)).rejects.toThrow(message);
    expect(await read(path, { ignore: ['also'] })).toEqual(EXPECTED);
  });

  test("HumSet's five categories come first, and otherwise every column of lists", async () => {
    const five = ['sectors', 'pillars_1d', 'pillars_2d', 'subpillars_1d', 'subpillars_2d'];
    const find = async (rows: object[]) => (await readLabelledFile(jsonl(rows))).categories;
    expect(
      await find([{ excerpt: 'a', places: ['Lima'], ...Object.fromEntries(five.map((name) => [name, []])) }]),
    ).toEqual(five);
    const first = { excerpt: "['a']", title: '[Draft] a', offsets: [1], genre: 'news', aid: [], weather: "['storm']" };
    expect(await find([first, { excerpt: 'b', aid: ['food'], weather: null }])).toEqual(['aid', 'weather']);
    await expect(find([{ excerpt: 'a', genre: 'news' }])).rejects.toThrow('as data.categories');
  });
});

describe('columns of 0 and 1', () => {
  test.each([
    ['digits', 'id,excerpt,Health,Shelter/NFI\n1,a,1,1\n2,b,0,0\n3,c,1.0,0\n'],
    ['crosses', 'excerpt,Health,Shelter/NFI\na,x,X\nb,-,\nc,x,\n'],
    ['French Excel', 'excerpt;Health;Shelter/NFI\na;VRAI;VRAI\nb;FAUX;FAUX\nc;VRAI;FAUX\n'],
    ['Kobo', 'excerpt,need,need/Health,need/Shelter/NFI\na,Health Shelter/NFI,1,1\nb,,0,0\nc,Health,1,0\n'],
  ])('%s', async (_, content) => {
    expect(await read(file('flags.csv', content))).toEqual([
      ['a', ['Health', 'Shelter/NFI']],
      ['b', []],
      ['c', ['Health']],
    ]);
  });

  test('one that is named as a category is its only label', async () => {
    const rows = await read(file('flags.csv', 'excerpt,urgent\na,1\nb,0\n'), { categories: ['urgent'] });
    expect(rows).toEqual([
      ['a', ['urgent']],
      ['b', []],
    ]);
  });

  test('a scale is left out with a note, unless it is listed, and a word is an error', async () => {
    const path = file('flags.csv', 'excerpt,Health,Food\na,1,1\nb,2,0\nc,0,0\n');
    expect((await readLabelledFile(path)).notes).toEqual([expect.stringMatching(/^"Health" is not read.*2 in row 3/)]);
    await expect(read(path, { labels: { labels: ['Health', 'Food'] } })).rejects.toThrow('line 3: "Health" holds "2"');
    await expect(read(file('flags.csv', 'excerpt,Health,Food\na,1,1\nb,maybe,0\nc,0,0\n'))).rejects.toThrow(
      'line 3: "Health" holds "maybe"',
    );
  });
});

describe('rows that nobody has tagged', () => {
  test.each([
    ['names', 'id,text,labels\n7,a,Food\n8,b,NA\n9,c,NaN\n'],
    ['crosses', 'id,text,Food\n7,a,x\n8,b,\n9,c,NA\n'],
  ])('a blank among %s is asked about', async (_, content) => {
    const path = file('blank.csv', content);
    await expect(read(path)).rejects.toThrow(/blank in 2 of 3 rows.*\n.*blank_rows=skip\n.*blank_rows=negative/);
    expect(await read(path, { blank_rows: 'negative' })).toEqual([
      ['a', ['Food']],
      ['b', []],
      ['c', []],
    ]);
    const { rows, untagged } = await readLabelledFile(path, { blank_rows: 'skip' });
    expect([rows, untagged]).toMatchObject([[{ text: 'a' }], [{ text: 'b', line: 3, id: '8' }, { text: 'c' }]]);
  });

  const task = (text: string, annotations: object[]) => ({ data: { text }, annotations });
  test.each([
    ['[]', [{ text: 'a', labels: ['Food'] }, { text: 'b', labels: [] }, { text: 'c' }]],
    [
      'none',
      [
        { text: 'a', labels: 'Food' },
        { text: 'b', labels: 'None' },
        { text: 'c', labels: '' },
      ],
    ],
    [
      'zeros',
      [
        { text: 'a', Food: 1 },
        { text: 'b', Food: 0 },
        { text: 'c', Food: null },
      ],
    ],
    ['Label Studio', [task('a', [annotation(['Food'])]), task('b', [{ result: [] }]), task('c', [])]],
    ['Prodigy', ['accept', 'reject', 'ignore'].map((answer, index) => ({ text: 'abc'[index], label: 'Food', answer }))],
  ])('%s tells a negative from an untagged row', async (_, rows) => {
    expect(await read(jsonl(rows))).toEqual([
      ['a', ['Food']],
      ['b', []],
    ]);
  });

  test("HumSet's blanks are negatives", async () => {
    const blank = {
      entry_id: 1,
      lead_id: 1,
      sectors: '',
      pillars_1d: '',
      pillars_2d: '',
      subpillars_1d: '',
      subpillars_2d: '',
    };
    expect(
      await read(
        csv([
          { ...blank, excerpt: 'a', sectors: 'Food' },
          { ...blank, excerpt: 'b' },
        ]),
      ),
    ).toHaveLength(2);
  });

  test('a label that Prodigy never put to anyone is asked about', async () => {
    const path = jsonl([
      { text: 'a', label: 'Food', answer: 'accept' },
      { text: 'b', label: 'Cash', answer: 'accept' },
    ]);
    await expect(read(path)).rejects.toThrow('nobody was asked whether this text has ["Cash"]');
    expect(await read(path, { blank_rows: 'negative' })).toEqual([
      ['a', ['Food']],
      ['b', ['Cash']],
    ]);
  });

  test('words for no label count in any letter case, and a listed one stays', async () => {
    const words = ['Severe', 'None', 'none', 'N/A', 'n/a', 'NA', '-', 'Unknown'];
    const path = csv(words.map((labels, index) => ({ text: `t${index}`, labels })));
    const readAll = async (options?: LabelOptions) => (await read(path, options)).flatMap(([, labels]) => labels);
    expect(await readAll()).toEqual(['Severe']);
    expect(await readAll({ labels: { labels: ['Severe', 'None', 'NA'] } })).toEqual(['Severe', 'None', 'none', 'NA']);
  });
});

describe('a text with contradictory rows', () => {
  const rows = CORPUS.map(({ text, names }) => ({ text, labels: names.join(';'), coder: 'first' }));

  test('is left out', async () => {
    const { rows: kept, notes } = await readLabelledFile(csv([...rows, { ...rows[0], labels: 'Tents' }]));
    expect([kept.length, notes]).toEqual([11, [expect.stringContaining('other labels in another row: 2 rows')]]);
  });

  test('is asked about where there are many', async () => {
    const single = rows.map((row) => ({ ...row, labels: 'Cash' }));
    const path = csv([...single, ...single.slice(6).map((row) => ({ ...row, labels: 'Food', coder: 'second' }))]);
    await expect(read(path)).rejects.toThrow(/repeated_texts=merge\n.*=skip\n.*=keep/);
    expect((await read(path, { repeated_texts: 'merge' })).at(-1)).toEqual([rows[11].text, ['Cash', 'Food']]);
    expect(await read(path, { repeated_texts: 'skip' })).toHaveLength(6);
    expect(await read(path, { repeated_texts: 'keep' })).toHaveLength(18);
  });
});

describe('labels typed into one cell', () => {
  const SYSTEMS = 'Impact->Impact On Systems, Services And Networks';
  const WASH = 'Water, Sanitation and Hygiene';
  const split = (cells: string[], known: string[] = [], separator?: string): string[][] =>
    [...splitCells(cells, { place: 'f', known: new Set(known.map(labelKey)), separator }).values()].map((labels) =>
      labels.map((label) => label.trim()),
    );

  test.each([
    [[SYSTEMS], [], [[SYSTEMS]]],
    [[`${SYSTEMS}, Health`, 'health'], [], [[SYSTEMS, 'Health'], ['health']]],
    [[`Health; ${WASH}`, 'Water', WASH], [], [['Health', WASH], ['Water'], [WASH]]],
    [[`${WASH}, Water`], [WASH, 'Water'], [[WASH, 'Water']]],
    [['Food (rice, oil), Health', 'Health'], [], [['Food (rice, oil)', 'Health'], ['Health']]],
    [['A|B'], ['a|b'], [['A|B']]],
    [['Cash, Food\n', 'Cash'], [], [['Cash', 'Food'], ['Cash']]],
    [['Cash, Food; Tents', 'Cash', 'Food'], [], [['Cash', 'Food', 'Tents'], ['Cash'], ['Food']]],
    [['C#', 'Phase #2'], [], [['C#'], ['Phase #2']]],
  ])('%j, knowing %j', (cells, known, expected) => {
    expect(split(cells, known)).toEqual(expected);
  });

  test.each([
    [['Abuse, verbal', 'Abuse, physical', 'Theft, physical'], ','],
    [['Abuse, verbal', 'Abuse'], ','],
    [[WASH, 'Water'], ','],
    [['Cash/Food', 'Cash', 'Food'], '/'],
    [['Cash Food', 'Cash', 'Food'], ' '],
  ])('%j has two readings', (cells, mark) => {
    expect(() => split(cells)).toThrow(`If "${mark}" separates labels`);
    expect(split(cells, [], ';')[0]).toEqual([cells[0]]);
    expect(split(cells, [], mark)[0]).toHaveLength(2);
  });

  test('any separator gives the lists back, once each label has stood alone', async () => {
    const labels = ['Health', 'Food', SYSTEMS, 'Impact->Driver', 'Shock/Event'];
    const rows = fc.uniqueArray(fc.shuffledSubarray(labels, { minLength: 2 }), { selector: String });
    const property = fc.property(rows, fc.constantFrom(',', ', ', '; ', '|', '\n', '#'), (lists, separator) => {
      expect(split([...labels, ...lists.map((list) => list.join(separator))]).slice(labels.length)).toEqual(lists);
    });
    await fc.assert(property, { seed: 1 });
  });
});
