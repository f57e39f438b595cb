import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { type LabelledRow, readLabelledFile } from '../../src/data/labelled-text.ts';
import { readTexts } from '../../src/data/unlabelled-text.ts';
import { UserError } from '../../src/errors.ts';
import { packageRoot } from '../../src/paths.ts';
import { notice } from '../../src/progress.ts';
import { scratchFiles } from './scratch-files.ts';

vi.mock('../../src/progress.ts');
const file = scratchFiles();
const jsonLines = (rows: object[]): string => rows.map((row) => `${JSON.stringify(row)}\n`).join('');
const quoted = (text: string): string => `"${text.replaceAll('"', '""')}"`;

async function read(name: string, content: string | Buffer, encoding?: string): Promise<LabelledRow[]> {
  const options = { text: 'excerpt', categories: ['pillars_1d', 'sectors'], encoding };
  return (await readLabelledFile(file(name, content), options)).rows;
}

async function textsOf(name: string, content: string): Promise<string[]> {
  const texts: string[] = [];
  for await (const { text } of readTexts(file(name, content), { text: 'excerpt' })) texts.push(text);
  return texts;
}

describe('readLabelledFile', () => {
  const text = 'L’école, "NaN"; fermée';
  const rows = [
    { excerpt: text, lang: 'fr', sectors: ['Education', 'WASH'], pillars_1d: ['Context'] },
    { excerpt: 'Roads are cut', sectors: 'Logistics', pillars_1d: null },
  ];
  const table = (delimiter: string, header = ['excerpt', 'lang', 'sectors', 'pillars_1d']): string =>
    [header, [quoted(text), 'FR', `"['Education', 'WASH']"`, "['Context']"], ['Roads are cut', '', 'Logistics', '']]
      .map((cells) => `${cells.join(delimiter)}\n`)
      .join('');

  test.each([
    ['plain.jsonl', jsonLines(rows)],
    ['python.jsonl', jsonLines(rows).replace('null', 'NaN')],
    ['windows.jsonl', `\ufeff\n${jsonLines(rows).replaceAll('\n', '\r\n\r\n')}`],
    ['capitals.jsonl', jsonLines(rows).replaceAll('sectors', 'Sectors ')],
    ['lines.json', jsonLines(rows)],
    ['array.json', JSON.stringify(rows, null, 2).replace('null', 'NaN')],
    ['plain.csv', table(',')],
    ['spaced.csv', table(', ')],
    ['plain.tsv', table('\t')],
    ['no-extension', table(';')],
    ['mac.csv', table(',').replaceAll('\n', '\r')],
    ['excel.csv', `\ufeff[Draft] 5" rain, by week;;;\n;;;\n${table(';')};;;\n\n`.replaceAll('\n', '\r\n')],
    ['utf16.txt', Buffer.from(`\ufeff${table('\t')}`, 'utf16le')],
    ['utf16be.jsonl', Buffer.from(`\ufeff${jsonLines(rows)}`, 'utf16le').swap16()],
    ['semicolons.csv', table(',').replace("['Education', 'WASH']", 'Education; WASH;')],
    ['spark.csv', table(',').replace("['Education', 'WASH']", '[Education|WASH]')],
    ['wrapped.json', JSON.stringify({ count: 2, data: rows })],
    ['respelled.csv', table(',', [' Excerpt', 'LANG', '"Sectors "', 'Pillars 1D', ''])],
  ])('reads %s', async (name, content) => {
    expect(await read(name, content)).toMatchObject([
      { text, lang: 'fr', labels: [['Context'], ['Education', 'WASH']] },
      { text: 'Roads are cut', lang: undefined, labels: [[], ['Logistics']] },
    ]);
  });

  const header = 'excerpt,sectors,pillars_1d\n';
  test.each([
    ['windows-1252', 'L\x92\xe9cole \xab\xa0A\xa0\xbb', 'L’école «\u00a0A\u00a0»'],
    ['windows-1254', 'Ayd\xfdn', 'Aydın'],
    ['macintosh', 'd\x8eplac\x8es', 'déplacés'],
    ['windows-1251', '\xe2\xee\xe4\xe0', 'вода'],
  ])('asks for the encoding of %s, and then reads it', async (encoding, bytes, text) => {
    const content = Buffer.from(`${header}${bytes},Health,\n`, 'latin1');
    await expect(read('coded.csv', content)).rejects.toThrow(/line 2: this is not UTF-8 text.*--encoding windows-1252/);
    expect(await read('coded.csv', content, encoding)).toMatchObject([{ text }]);
  });

  test('a byte-order mark wins over the named encoding', async () => {
    expect(await read('marked.csv', `\ufeff${header}é,Health,\n`, 'windows-1252')).toMatchObject([{ text: 'é' }]);
  });

  test.each([
    ['typo.jsonl', jsonLines(rows).replaceAll('sectors', 'sector'), 'no column "sectors". Did you mean "sector"?'],
    ['typo.csv', `Title\n${header.replace('excerpt', 'exerpt')}"a,b,c,d",,`, 'Did you mean "exerpt"?'],
    ['twice.csv', 'excerpt,sectors,Sectors,pillars_1d\na,,,\n', 'line 2: two columns are named "sectors"'],
    ['empty.jsonl', '\n', 'has no rows'],
    ['header.csv', header, 'has no rows'],
    ['blank.csv', `${header},Health,\n`, '"excerpt" is empty in every row'],
    ['cut.jsonl', `${jsonLines(rows)}{"excerpt": "a`, 'line 3, column 15: this is not valid JSON'],
    ['strings.json', '["a"]', 'row 1: found "a"'],
    [
      'nested.jsonl',
      '{"excerpt": {"0": "a"}, "sectors": "b", "pillars_1d": "c"}',
      'line 1: "excerpt" holds {"0":"a"}, which is not text',
    ],
    ['flags.jsonl', jsonLines([{ ...rows[0], sectors: [0, 1] }]), '"sectors" holds lists of numbers'],
    [
      'wide.csv',
      `Title\n${header}"a\r\nb",,\n\nc, d,Health,Context\n`,
      'line 6: the header has 3 cells and this row has 4',
    ],
    ['short.csv', `${header}a,,\nTotal\n`, 'line 3: the header has 3 cells and this row has 1'],
    ['open.csv', `${header}a,,\n"b,,\nc,,\n`, 'line 3: a quote opens a cell'],
    ['swallowed.csv', `${header}"a,,\nb "c" d,,\n`, 'line 2: a quote opens a cell'],
    ['cyrillic.csv', Buffer.from(`${header}a,,\n\xe2\xee\xe4\xe0,,\n`, 'latin1'), 'line 3: this is not UTF-8 text'],
    ['mixed.csv', Buffer.from(`${header}\xc3\xa9,,\n\xe9,,\n`, 'latin1'), 'line 3: this is not UTF-8 text'],
    ['unmarked.csv', Buffer.from(header, 'utf16le'), '--encoding utf-16le'],
    ['book.xls', 'a', 'Save it as xlsx'],
    ['deep.jsonl', `{"excerpt": ${'['.repeat(50_000)}${']'.repeat(50_000)}}`, 'nested'],
  ])('refuses %s', async (name, content, message) => {
    const reading = read(name, content);
    await expect(reading).rejects.toThrow(UserError);
    await expect(reading).rejects.toThrow(message);
  });

  test('places invalid bytes far into a file', async () => {
    const good = jsonLines(Array(5000).fill({ excerpt: '洪水'.repeat(20) }));
    await expect(read('late.jsonl', Buffer.concat([Buffer.from(good), Buffer.of(0xe9, 10)]))).rejects.toThrow(
      'line 5001:',
    );
  });

  test('refuses an endless line', async () => {
    await expect(read('long.jsonl', `{"excerpt": "${'a'.repeat(2 ** 24)}`)).rejects.toThrow('line 1 is over 16 MB');
  });
});

describe('readTexts', () => {
  test('yields a text for every row', async () => {
    const rows = [{ id: 1 }, { excerpt: 'a' }, { excerpt: null }, { excerpt: 7, sectors: 1 }];
    expect(await textsOf('a.jsonl', jsonLines(rows))).toEqual(['', 'a', '', '7']);
    expect(await textsOf('a.csv', 'id,excerpt\n1,\n2,5" of rain\n')).toEqual(['', '5" of rain']);
    expect(await textsOf('a.csv', 'excerpt\nwater, food\n""\n\n"a, b"\n')).toEqual(['water, food', '', '', 'a, b']);
  });

  test('falls back on the only column of sentences, and counts the rows without text', async () => {
    const path = file('a.csv', 'id,body\n1,The well is dry.\n2,\n3,The road is cut.\n');
    const rows = await Array.fromAsync(readTexts(path, { likelyText: 'excerpt' }));
    expect(rows.map(({ text }) => text)).toEqual(['The well is dry.', '', 'The road is cut.']);
    expect(notice).toHaveBeenLastCalledWith(expect.stringMatching(/without text in "body".*1 row \(row 3\)/));
  });

  test('yields nothing before refusing a wrong column', async () => {
    const texts = readTexts(file('a.jsonl', jsonLines([{ text: 'a' }])), { text: 'excerpt' });
    await expect(texts[Symbol.asyncIterator]().next()).rejects.toThrow('Its columns are: "text"');
  });

  test('any text survives each format', async () => {
    const unit = fc.constantFrom(...'aé𠀀,;"\'\\ \t\r\n{[', 'NaN');
    const formats = fc.constantFrom(',', ';', '\t', 'jsonl');
    const property = fc.property(fc.array(fc.string({ unit })), formats, async (texts, format) => {
      const content =
        format === 'jsonl'
          ? jsonLines(texts.map((excerpt) => ({ excerpt })))
          : `id${format}excerpt\n${texts.map((text) => `1${format}${quoted(text)}\n`).join('')}`;
      expect(await textsOf('any', content)).toEqual(texts);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('answers a row of standard input before the next arrives', async () => {
    const program = `import { readTexts } from './src/data/unlabelled-text.ts';
      for await (const { text } of readTexts('-', { text: 'excerpt' })) console.log(text);`;
    const child = spawn(process.execPath, ['--input-type=module', '-e', program], {
      cwd: packageRoot,
    });
    child.stdin.write(jsonLines([{ excerpt: 'first' }]));
    expect(String(await once(child.stdout, 'data'))).toBe('first\n');
    child.stdin.end();
    expect(await once(child, 'exit')).toEqual([0, null]);
  });
});
