import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { splitCells } from '../../src/data/label-cells.ts';
import { findLabelLayout } from '../../src/data/label-layout.ts';
import { readLabelledText, readTexts } from '../../src/data/labelled-text.ts';
import { fixture } from '../support/numeric.ts';
import { scratchFiles } from './scratch-files.ts';

const file = scratchFiles();
const SYSTEMS = 'Impact->Impact On Systems, Services And Networks';
const WASH = 'Water, Sanitation and Hygiene';

async function read(path: string, categories?: string[]) {
  const layout = categories ? { categories } : await findLabelLayout(path, 'excerpt');
  const known = layout.categories.map((name) => ({ name, labels: layout.labels?.[name] ?? [] }));
  const rows = await readLabelledText(path, { text: 'excerpt', categories: known });
  return rows.map(({ text, labels }) => [text, ...labels.map((own) => own.toSorted())]);
}

describe('files from pandas, Arrow and openpyxl', () => {
  const both = ['sectors', 'subpillars'];
  const table = (name: string): string => fixture('tables', name);

  test.each([
    'columns.json',
    'indexed.csv',
    'snappy.parquet',
    'zstd.parquet',
    'flags.parquet',
    'flags.xlsx',
    'titled.xlsx',
  ])('%s gives the clean rows', async (name) => {
    const clean = await read(table('clean.jsonl'), both);
    expect(clean[2]).toEqual(['The wells are dry', ['WASH'], ['Impact->Driver', SYSTEMS]]);
    expect(await read(table(name), name === 'titled.xlsx' ? both : undefined)).toEqual(clean);
  });

  test.each([
    ['clean.jsonl', { id: '1152921504606846977' }],
    ['snappy.parquet', { id: '1152921504606846977' }],
    ['titled.xlsx', { Day: '2024-02-01' }],
  ])('%s keeps long ids and dates', async (name, cells) => {
    const { value } = await readTexts(table(name), 'excerpt')[Symbol.asyncIterator]().next();
    expect(value.row.cells).toMatchObject(cells);
  });

  test('two sheets that both fit are refused', async () => {
    await expect(read(table('two-sheets.xlsx'))).rejects.toThrow(/sheet "May" and .*sheet "June"/);
  });

  test.each(['titled.xlsx', 'snappy.parquet'])('%s is refused when cut short', async (name) => {
    await expect(read(file(name, readFileSync(table(name)).subarray(0, -200)))).rejects.toThrow('cannot be read');
  });

  test('a stray cell in a far corner is refused unread', async () => {
    const bytes = zipSync({ 'xl/worksheets/sheet1.xml': Buffer.from('<c r="XFD1048576" t="n"><v>1</v></c>') });
    await expect(read(file('far.xlsx', bytes))).rejects.toThrow('with cell XFD1048576');
  });

  test('a workbook that unpacks past the limit is refused unread', async () => {
    const bytes = Buffer.from(zipSync({ 'xl/workbook.xml': Buffer.alloc(2 ** 20) }, { level: 0 }));
    const entry = bytes.indexOf('PK\x01\x02');
    // Its index claims that it is deflated, from 500 MB.
    bytes.writeUInt16LE(8, entry + 10);
    bytes.writeUInt32LE(500 * 2 ** 20, entry + 24);
    await expect(read(file('bomb.xlsx', bytes))).rejects.toThrow('unpacks to over 400 MB');
  });
});

describe('columns of 0 and 1', () => {
  const expected = [
    ['a', ['Health', 'Shelter/NFI']],
    ['b', []],
    ['c', ['Health']],
  ];

  test.each([
    ['digits', 'id,excerpt,Health,Shelter/NFI\n1,a,1,1\n2,b,0,0\n3,c,1.0,0\n'],
    ['crosses', 'excerpt,Health,Shelter/NFI\na,x,X\nb,,\nc,x,\n'],
    ['French Excel', 'excerpt;Health;Shelter/NFI\na;VRAI;VRAI\nb;FAUX;FAUX\nc;VRAI;FAUX\n'],
    ['Kobo', 'excerpt,need,need/Health,need/Shelter/NFI\na,Health Shelter/NFI,1,1\nb,,0,0\nc,Health,1,0\n'],
  ])('%s', async (_, content) => {
    expect(await read(file('flags.csv', content))).toEqual(expected);
  });

  test('one that is named as a category is its only label', async () => {
    expect(await read(file('flags.csv', 'excerpt,urgent\na,1\nb,0\n'), ['urgent'])).toEqual([
      ['a', ['urgent']],
      ['b', []],
    ]);
  });

  test('another value is an error with its line', async () => {
    const path = file('flags.csv', 'excerpt,Health,Food\na,1,1\nb,maybe,0\nc,0,0\n');
    await expect(read(path)).rejects.toThrow('line 3: "Health" holds "maybe"');
  });
});

describe('labels typed into one cell', () => {
  const split = (cells: string[], known: string[] = []): string[][] =>
    [...splitCells(cells, known).values()].map((labels) => labels.map((label) => label.trim()));

  test.each([
    [[SYSTEMS], [], [[SYSTEMS]]],
    [[`${SYSTEMS}, Health`, 'health'], [], [[SYSTEMS, 'Health'], ['health']]],
    [
      [`Health, ${WASH}`, `${WASH}, Food`],
      [],
      [
        ['Health', WASH],
        [WASH, 'Food'],
      ],
    ],
    [[`Health; ${WASH}`, 'Water', WASH], [], [['Health', WASH], ['Water'], [WASH]]],
    [[`${WASH}, Water`], [WASH, 'Water'], [[WASH, 'Water']]],
    [['Food (rice, oil), Health', 'Health'], [], [['Food (rice, oil)', 'Health'], ['Health']]],
    [['A|B'], ['a|b'], [['A|B']]],
  ])('%j, knowing %j', (cells, known, expected) => {
    expect(split(cells, known)).toEqual(expected);
  });

  test('any separator gives the lists back, once each label has stood alone', async () => {
    const labels = ['Health', 'Food', SYSTEMS, WASH, 'Impact->Driver', 'Shock/Event'];
    const rows = fc.array(fc.shuffledSubarray(labels, { minLength: 2 }));
    const property = fc.property(rows, fc.constantFrom(',', ', ', '; ', '|', '\n'), (lists, separator) => {
      const cells = lists.map((list) => list.join(separator));
      const found = splitCells([...labels, ...cells], []);
      expect(cells.map((cell) => found.get(cell)?.map((label) => label.trim()))).toEqual(lists);
    });
    await fc.assert(property, { seed: 1 });
  });
});
