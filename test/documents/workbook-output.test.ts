import { expect, test } from 'vitest';
import { formatWorkbook, MAX_WORKBOOK_ROWS } from '../../src/data/prediction-files.ts';
import { readRows } from '../../src/data/records.ts';
import { readTexts } from '../../src/data/unlabelled-text.ts';
import { scratchFiles } from '../data/scratch-files.ts';

const write = scratchFiles();

async function toWorkbook(table: unknown[][]): Promise<Buffer> {
  const [bytes] = await Array.fromAsync(formatWorkbook(ReadableStream.from(table)));
  return bytes;
}

test('a workbook keeps text as text, whatever it looks like', async () => {
  const texts = ['=1+1', '007', 'a <b> & "c"', 'é\nمساعدة'];
  const path = write(
    'out.xlsx',
    await toWorkbook([['text', 'p', 'list'], ...texts.map((text) => [text, 0.25, ['x']])]),
  );
  const rows = await Array.fromAsync(readRows(path));
  expect(rows.map(({ cells }) => [cells.text, Number(cells.p), cells.list])).toEqual(
    texts.map((text) => [text, 0.25, '["x"]']),
  );
});

test('what a workbook cannot hold is refused, and not cut short', async () => {
  await expect(toWorkbook([['text'], ['x'.repeat(40_000)]])).rejects.toThrow(/32,767 characters.*\.csv/);
  await expect(toWorkbook(Array(MAX_WORKBOOK_ROWS + 2).fill([1]))).rejects.toThrow(/100,000 rows/);
});

test("a document's passages are rows, with the text in the model's column", async () => {
  const file = write('report.md', '# Needs\n\nNo water.');
  const rows = await Array.fromAsync(readTexts(file, { likelyText: 'Body' }));
  expect(rows.map(({ row }) => row.cells)).toEqual([
    { file, page: null, passage: 1, Body: 'Needs' },
    { file, page: null, passage: 2, Body: 'No water.' },
  ]);
});
