import { mkdirSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { isDocument, readPassages } from '../../src/data/documents.ts';
import { scratchFiles } from '../data/scratch-files.ts';
import { makePdf, makeWordFile } from './samples.ts';

const write = scratchFiles();
const read = (path: string) => Array.fromAsync(readPassages(path));
const readTexts = async (path: string) => (await read(path)).map(({ text }) => text);

test('wrapped lines are joined, and headings, lists and single messages are not', async () => {
  const text = [
    'Floods',
    'The river rose overnight, and the families who live in',
    'Old Town need water, shelter and other humani-',
    'tarian aid.',
    '- tents',
    '- blankets',
    '',
    '12',
    '',
    'We have had nothing to eat since Monday, please help.',
    'The bridge is down.',
  ].join('\r\n');
  expect(await readTexts(write('report.txt', `\ufeff${text}`))).toEqual([
    'Floods',
    'The river rose overnight, and the families who live in Old Town need water, shelter and other humanitarian aid.',
    '- tents',
    '- blankets',
    'We have had nothing to eat since Monday, please help.',
    'The bridge is down.',
  ]);
});

test('long paragraphs are cut between sentences, and no word is lost', async () => {
  const sentence = fc.array(fc.stringMatching(/^[a-z]{2,9}$/), { minLength: 1, maxLength: 30 });
  const paragraphs = fc.array(fc.array(sentence, { minLength: 1, maxLength: 12 }), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(paragraphs, async (words) => {
    const texts = words.map((own) => own.map((each) => `The ${each.join(' ')}.`).join(' '));
    const passages = await readTexts(write('long.txt', texts.join('\n\n')));
    expect(passages.join(' ')).toBe(texts.join(' '));
    for (const passage of passages) expect(passage).toMatch(/^The .{0,495}\.$/);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test('Markdown loses its marks', async () => {
  const text =
    '---\ntitle: x\n---\n# Needs\n\n**Food** &amp; [water](http://x.test)\nare short.\n\n- tents\n  - large ones\n\n' +
    '| Place | Need |\n|---|---|\n| Hill | soap |\n';
  expect(await readTexts(write('report.md', text))).toEqual([
    'Needs',
    'Food & water are short.',
    'tents',
    'large ones',
    'Place Need',
    'Hill soap',
  ]);
});

test('a Word file gives its paragraphs and the rows of its tables', async () => {
  const paragraph = (runs: string) => `<w:p><w:r>${runs}</w:r></w:p>`;
  const cell = (text: string) => `<w:tc>${paragraph(`<w:t>${text}</w:t>`)}</w:tc>`;
  const body = `${paragraph('<w:t>No water</w:t><w:br/><w:t>or &lt;b&gt;food.</w:t>')}<w:tbl><w:tr>${cell('Hill')}${cell('soap')}</w:tr></w:tbl>`;
  expect(await readTexts(write('report.docx', makeWordFile(body)))).toEqual(['No water or <b>food.', 'Hill soap']);
});

test('a PDF gives paragraphs with their pages, and names pages without text', async () => {
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const pdf = makePdf([
    [
      ['The situation in the northern district today', 700, 16],
      ['The river rose overnight, and families in the', 685],
      ['valley need shelter and many other things', 673],
      ['The clinic is closed.', 640],
    ],
    [],
    [['Roads are open.', 700]],
  ]);
  expect((await read(write('report.pdf', pdf))).map(({ page, passage, text }) => [page, passage, text])).toEqual([
    [1, 1, 'The situation in the northern district today'],
    [1, 2, 'The river rose overnight, and families in the valley need shelter and many other things'],
    [1, 3, 'The clinic is closed.'],
    [3, 4, 'Roads are open.'],
  ]);
  expect(stderr.mock.calls.join()).toContain('may be scans: 2.');
  stderr.mockRestore();
});

test.each([
  ['scan.pdf', makePdf([[], []]), /probably a scan/],
  ['broken.pdf', 'not a PDF', /cannot be read.*save it again/],
  ['broken.docx', 'not a zip', /cannot be read.*save it again/],
  ['empty.txt', ' \n', /has no text/],
  ['old.doc', 'x', /save it as txt, Markdown, docx or PDF/],
])('%s is refused with its cause', async (name, content, message) => {
  await expect(read(write(name, content))).rejects.toThrow(message);
});

test('a document over the limit is refused unread', async () => {
  const path = write('huge.pdf', '');
  truncateSync(path, 101 * 2 ** 20);
  await expect(read(path)).rejects.toThrow(/over 100 MB/);
});

test('a folder is read in order of name, and what is left out is named', async () => {
  const folder = join(dirname(write('x', '')), 'reports');
  mkdirSync(join(folder, 'older'), { recursive: true });
  const files = { '10.md': 'Ten', '2.txt': 'Two', 'older/1.TXT': 'One', '~$2.docx': '', 'a.png': '', 'b.pdf': '' };
  for (const [name, content] of Object.entries(files)) write(join('reports', name), content);
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  expect(await readTexts(folder)).toEqual(['Two', 'Ten', 'One']);
  expect(stderr.mock.calls.join()).toMatch(/not txt.*a\.png.*could not be read: \S+b\.pdf\.\n$/s);
  stderr.mockRestore();
});

test.each([
  ['id\tExcerpt\n1\tNo water', false],
  ['{"excerpt": "No water"}', false],
  ['This excerpt is from a report.', true],
  ['Send a summary, excerpt, or link.', true],
  ['id, excerpt, Is it urgent?', false],
])('a .txt file that holds %j is a document: %s', async (content, expected) => {
  expect(await isDocument(write('either.txt', content), 'excerpt')).toBe(expected);
});
