// Workbooks, Parquet, and CSV files whose rows are not as the header says.
import { readFileSync } from 'node:fs';
import { zipSync } from 'fflate';
import { describe, expect, test, vi } from 'vitest';
import { type LabelOptions, readLabelledFile } from '../../src/data/labelled-text.ts';
import { readRows } from '../../src/data/records.ts';
import { fixture } from '../support/numeric.ts';
import { scratchFiles } from './scratch-files.ts';

vi.mock('../../src/progress.ts');
const file = scratchFiles();
const SYSTEMS = 'Impact->Impact On Systems, Services And Networks';

async function read(path: string, options?: LabelOptions) {
  const { rows } = await readLabelledFile(path, options);
  return rows.map(({ text, labels }) => [text, ...labels.map((own) => own.toSorted())]);
}

const readCells = (path: string) => Array.fromAsync(readRows(path), ({ cells }) => cells);

describe('files from pandas, Arrow and openpyxl', () => {
  const categories = ['sectors', 'subpillars'];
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
    const clean = await read(table('clean.jsonl'), { categories });
    expect(clean[2]).toEqual(['The wells are dry', ['WASH'], ['Impact->Driver', SYSTEMS]]);
    expect(await read(table(name), name === 'titled.xlsx' ? { categories, blank_rows: 'negative' } : {})).toEqual(
      clean,
    );
  });

  test.each(['clean.jsonl', 'snappy.parquet'])('%s keeps long ids', async (name) => {
    expect((await readCells(table(name)))[0]).toMatchObject({ id: '1152921504606846977' });
  });

  test.each(['titled.xlsx', 'snappy.parquet'])('%s is refused when cut short', async (name) => {
    await expect(read(file(name, readFileSync(table(name)).subarray(0, -200)))).rejects.toThrow('cannot be read');
  });
});

describe('workbooks', () => {
  const FORMATS = ['00000', '0.0%', 'hh:mm', 'yyyy-mm-dd'];
  const RELATIONSHIPS = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';
  const number = (value: number, format = ''): { xml: string } => ({
    xml: ` s="${FORMATS.indexOf(format) + 1}"><v>${value}</v>`,
  });
  type Sheet = { rows: (string | { xml: string })[][]; merges?: string[]; state?: string };

  function writeWorkbook(sheets: Record<string, Sheet>, properties = ''): string {
    const relate = (targets: string[][]): string =>
      `<Relationships>${targets.map(([type, target], id) => `<Relationship Id="r${id}" Type="${RELATIONSHIPS}/${type}" Target="${target}"/>`).join('')}</Relationships>`;
    const writeSheet = ({ rows, merges = [] }: Sheet): string => {
      const lines = rows.map((cells, row) => {
        const written = cells.map((cell, column) => {
          const xml = typeof cell === 'string' ? ` t="inlineStr"><is><t>${cell}</t></is>` : cell.xml;
          return cell ? `<c r="${'ABCDEFGH'[column]}${row + 1}"${xml}</c>` : '';
        });
        return `<row r="${row + 1}">${written.join('')}</row>`;
      });
      const merged = merges.map((range) => `<mergeCell ref="${range}"/>`).join('');
      return `<worksheet><sheetData>${lines.join('')}</sheetData><mergeCells>${merged}</mergeCells></worksheet>`;
    };
    const entries = Object.entries(sheets);
    const listed = entries.map(
      ([name, { state = 'visible' }], id) =>
        `<sheet name="${name}" sheetId="${id + 1}" state="${state}" r:id="r${id}"/>`,
    );
    const formats = FORMATS.map((code, id) => `<numFmt numFmtId="${164 + id}" formatCode="${code}"/>`).join('');
    const styles = FORMATS.map((_, id) => `<xf numFmtId="${164 + id}"/>`).join('');
    const parts = {
      '_rels/.rels': relate([['officeDocument', 'xl/workbook.xml']]),
      'xl/workbook.xml': `<workbook xmlns:r="${RELATIONSHIPS}">${properties}<sheets>${listed.join('')}</sheets></workbook>`,
      'xl/_rels/workbook.xml.rels': relate([
        ...entries.map((_, id) => ['worksheet', `${id}.xml`]),
        ['styles', 'styles.xml'],
      ]),
      'xl/styles.xml': `<styleSheet><numFmts>${formats}</numFmts><cellXfs><xf numFmtId="0"/>${styles}</cellXfs></styleSheet>`,
      ...Object.fromEntries(entries.map(([, sheet], id) => [`xl/${id}.xml`, writeSheet(sheet)])),
    };
    return file(
      'book.xlsx',
      zipSync(Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, Buffer.from(xml)]))),
    );
  }

  test('cells are as the sheet shows them', async () => {
    const cells = [number(42, '00000'), number(0.125, '0.0%'), number(0.75, 'hh:mm'), number(45351, 'yyyy-mm-dd')];
    const more = [
      { xml: ' t="e"><v>#DIV/0!</v>' },
      { xml: ' t="b"><v>1</v>' },
      number(1234567890123456),
      number(0.1 + 0.2),
    ];
    const [row] = await readCells(writeWorkbook({ One: { rows: [[...'abcdefgh'], [...cells, ...more]] } }));
    expect(Object.values(row)).toEqual([
      '00042',
      '12.5%',
      '18:00',
      '2024-02-29',
      '#DIV/0!',
      'TRUE',
      '1234567890123456',
      '0.3',
    ]);
  });

  test('dates may count from 1904', async () => {
    const path = writeWorkbook({ One: { rows: [['day'], [number(1, 'yyyy-mm-dd')]] } }, '<workbookPr date1904="1"/>');
    expect(await readCells(path)).toEqual([{ day: '1904-01-02' }]);
  });

  test('a merged value fills its range, and a heading across the table is no row', async () => {
    const rows = [
      ['Needs in May'],
      ['document', 'text', 'labels'],
      ['r1', 'a', 'Water'],
      ['', 'b'],
      ['South'],
      ['r2', 'c', 'Food'],
    ];
    const path = writeWorkbook({ One: { rows, merges: ['A1:C1', 'A3:A4', 'C3:C4', 'A5:C5'] } });
    expect((await readLabelledFile(path)).rows).toMatchObject([
      { document: 'r1', text: 'a', labels: [['Water']], line: 3 },
      { document: 'r1', text: 'b', labels: [['Water']], line: 4 },
      { document: 'r2', text: 'c', labels: [['Food']], line: 6 },
    ]);
  });

  test('a header may take two rows', async () => {
    const rows = [
      ['text', 'Sectors'],
      ['', 'Water', 'Food'],
      ['a', '1', '0'],
      ['b', '0', '1'],
    ];
    expect(await read(writeWorkbook({ One: { rows, merges: ['A1:A2', 'B1:C1'] } }))).toEqual([
      ['a', ['Water']],
      ['b', ['Food']],
    ]);
  });

  test('of two sheets that fit, the user picks one', async () => {
    const sheet = (label: string): Sheet => ({
      rows: [
        ['text', 'labels'],
        ['a', label],
      ],
    });
    const others = { Notes: { rows: [['About this file']] }, Old: { ...sheet('Cash'), state: 'hidden' } };
    expect(await read(writeWorkbook({ ...others, May: sheet('Water') }))).toEqual([['a', ['Water']]]);
    const path = writeWorkbook({ ...others, May: sheet('Water'), 'Late June': sheet('Food') });
    await expect(read(path)).rejects.toThrow(/--set data.sheet=May\n.*--set 'data.sheet=Late June'$/);
    expect(await read(path, { sheet: 'late june' })).toEqual([['a', ['Food']]]);
    await expect(read(path, { sheet: 'July' })).rejects.toThrow('has no sheet "July"');
  });

  test('a stray cell in a far corner is refused', async () => {
    const rows = [[{ xml: '><v>1</v></c><c r="XFD1048576"><v>1</v>' }]];
    await expect(read(writeWorkbook({ One: { rows } }))).rejects.toThrow('with cell XFD1048576');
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

describe('delimited files', () => {
  const texts = ['The well is dry', 'We need rice', 'The tap is broken', 'There is no bread'];
  const expected = texts.map((text, index) => [text, [index % 2 ? 'Food' : 'Water']]);
  const lines = expected.map((row) => row.join());

  test.each([
    ['HXL hashtags', ['text,labels', '#description+en, #sector +list', ...lines], 'HXL'],
    ['a repeated header', ['text,labels', ...lines.toSpliced(2, 0, '\ufeff"Text",labels')], 'repeats of the header'],
    ['an unnamed last column', ['text,labels', ...lines.map((line, index) => `${line},${index}`)], 'last column'],
    ["R's row names", ['text,labels', ...lines.map((line, index) => `${index},${line}`)], 'first column'],
    ['a row without text', ['text,labels', ' ,Cash', ...lines], 'no text: 1 row (row 2)'],
  ])('%s', async (_, content, note) => {
    const path = file('table.csv', `${content.join('\n')}\n`);
    expect(await read(path)).toEqual(expected);
    expect((await readLabelledFile(path)).notes).toEqual([expect.stringContaining(note)]);
  });

  test.each([',', ';', '\t'])('two stray quotes swallow no rows between %j', async (delimiter) => {
    const rows = expected.with(1, [`"${texts[1]}`, ['Food']]).with(3, [`${texts[3]}"`, ['Food']]);
    const content = [['text', 'labels'], ...rows].map((row) => `${row.join(delimiter)}\n`).join('');
    expect(await read(file('quotes.csv', content))).toEqual(rows);
  });

  test('a document that is named on its first row alone has the rows below it', async () => {
    const { rows } = await readLabelledFile(file('documents.csv', 'doc,text,labels\nr1,a,x1\n,b,x2\nr2,c,x1\n,d,x2\n'));
    expect(rows.map(({ document }) => document)).toEqual(['r1', 'r1', 'r2', 'r2']);
  });

  test('a quoted text keeps its commas and line breaks', async () => {
    const text = 'Hello, all\nno water, no food\nthanks';
    expect(await read(file('lines.csv', `text,labels\n"${text}",Water\n`))).toEqual([[text, ['Water']]]);
  });

  test.each([
    ['no header', lines.map((line) => line.replace(',', ', sadly, today\t')), 'has no header'],
    [
      'a header in another order',
      ['text,labels', lines[0], 'labels,text', 'Food,a'],
      'line 3: the header is repeated in another',
    ],
  ])('%s is refused', async (_, content, message) => {
    await expect(read(file('table.tsv', content.join('\n')))).rejects.toThrow(message);
  });
});
