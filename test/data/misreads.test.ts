// Files that have a wrong reading which looks plausible.
import { stringify } from 'csv-stringify/sync';
import { describe, expect, test, vi } from 'vitest';
import { range } from '../../src/collections.ts';
import { type LabelOptions, readLabelledFile } from '../../src/data/labelled-text.ts';
import { readRelationSet } from '../../src/data/relations.ts';
import { scratchFiles } from './scratch-files.ts';

vi.mock('../../src/progress.ts');
const file = scratchFiles();
const IDS = range(12);
const csv = (makeRow: (id: number) => object): string =>
  file('rows.csv', stringify(IDS.map(makeRow), { header: true }));
const jsonl = (row: object): string => file('rows.jsonl', JSON.stringify(row));

describe('labelled text', () => {
  const LABELS = ['Cash', 'Food', 'Tents'];
  const TEXTS = IDS.map((id) => `Camp number ${id} has asked for help.`);
  const NAMES = IDS.map((id) => [['Cash'], ['Food'], ['Cash', 'Food'], ['Tents']][id % 4]);
  const listFlags = (id: number): number[] => LABELS.map((label) => Number(NAMES[id].includes(label)));
  const writeLabels = (write: (id: number) => unknown): string => csv((id) => ({ text: TEXTS[id], labels: write(id) }));
  async function expectUsual(path: string, options?: LabelOptions): Promise<void> {
    const { rows } = await readLabelledFile(path, options);
    expect(rows.map(({ text, labels }) => [text, ...labels])).toEqual(IDS.map((id) => [TEXTS[id], NAMES[id]]));
  }

  test.each(['、', '，', '؛ ', '، ', '；'])('"%s" separates labels', async (mark) => {
    await expectUsual(writeLabels((id) => NAMES[id].join(mark)));
  });

  test('"and" between two labels is asked about', async () => {
    const path = writeLabels((id) => NAMES[id].join(' and '));
    await expect(readLabelledFile(path)).rejects.toThrow('can be one label or several');
    await expectUsual(path, { separator: ' and ' });
  });

  test("R's vectors are lists", async () => {
    await expectUsual(writeLabels((id) => (NAMES[id].length > 1 ? `c("${NAMES[id].join('", "')}")` : NAMES[id][0])));
  });

  test.each([' ', ',', ';'])('a multi-hot list needs no brackets round "%s"', async (mark) => {
    const path = writeLabels((id) => listFlags(id).join(mark));
    await expect(readLabelledFile(path)).rejects.toThrow('Name the labels in their order');
    await expectUsual(path, { labels: { labels: LABELS } });
  });

  test('a column of numbers is not the text, nor is a list of annotators a category', async () => {
    await expectUsual(csv((id) => ({ sentence: id, body: TEXTS[id], labels: NAMES[id], annotators: [`a${id % 2}`] })));
  });

  test('a column that is read is not said to be left out', async () => {
    expect((await readLabelledFile(writeLabels((id) => id % 3))).notes).toEqual([]);
  });

  test('a "no" under "reviewed" does not make a negative of a row without flags', async () => {
    const path = csv((id) => {
      const [Cash, Food, Tents] = id < 8 ? listFlags(id) : [];
      return { text: TEXTS[id], Cash, Food, Tents, reviewed: id < 8 ? 'yes' : 'no' };
    });
    const { rows, untagged } = await readLabelledFile(path);
    expect([rows.length, untagged.length]).toEqual([8, 4]);
  });

  test('the gaps in a 0/1 column are counted', async () => {
    const path = csv((id) => ({ text: TEXTS[id], Cash: id % 2, Food: 1 - (id % 2), Tents: id < 4 ? id % 2 : '' }));
    expect((await readLabelledFile(path)).notes).toEqual([expect.stringMatching(/under "Tents".*: 8 rows/)]);
  });

  test('one repeated text among single labels is a contradiction, unless its rows have one id', async () => {
    const writeRow = (id: number, last: number) => ({
      id: id < 11 ? id : last,
      text: TEXTS[id % 11],
      label: LABELS[id % 3],
    });
    const slip = await readLabelledFile(csv((id) => writeRow(id, 11)));
    expect([slip.rows.length, slip.notes.at(-1)]).toEqual([10, expect.stringContaining('repeated_texts=merge')]);
    const { rows } = await readLabelledFile(csv((id) => writeRow(id, 0)));
    expect([rows.length, rows[0].labels]).toEqual([11, [['Cash', 'Tents']]]);
  });
});

describe('relations', () => {
  const text = 'Ana Ruiz works at Acme Labs in Lima';
  const pair = { text, head: 'Ana Ruiz', tail: 'Acme Labs', relation: 'employer' };
  const instance = { tokens: text.split(' '), head: { start: 0, end: 2 }, tail: { start: 4, end: 6 } };
  async function read(path: string) {
    const notes: string[] = [];
    const { instances, unrelated } = await readRelationSet(path, { note: (note) => notes.push(note) });
    return { instances: Object.fromEntries(instances), unrelated, notes };
  }

  test('a blank relation is untagged however it is written, and its entities may be blank', async () => {
    const others = ['NaN', 'null', '#N/A', 'NA', '-'].map((relation) => ({ ...pair, tail: 'Lima', relation }));
    expect(await read(csv((id) => [pair, ...others][id] ?? { text }))).toEqual({
      instances: { employer: [instance] },
      unrelated: Array(2).fill({ ...instance, tail: { start: 7, end: 8 } }),
      notes: [expect.stringContaining('not tagged yet: 9 rows')],
    });
  });

  test('an offset of NA is blank', async () => {
    expect((await read(jsonl({ ...pair, head_start: 'NA' }))).instances).toEqual({ employer: [instance] });
  });

  test('relations name entities by their ids, where they have them', async () => {
    const entities = [
      [0, 8],
      [18, 27],
      [31, 35],
    ].map(([start, end], index) => ({ id: index + 1, start, end }));
    const path = jsonl({ text, entities, relations: [{ head: 1, tail: 2, label: 'employer' }] });
    expect((await read(path)).instances).toEqual({ employer: [instance] });
  });

  test("an entity's text shows that its end is inclusive", async () => {
    const entities = [
      { text: pair.head, start: 0, end: 1 },
      { text: pair.tail, start: 4, end: 5 },
    ];
    const path = jsonl({ tokens: instance.tokens, entities, relations: [{ head: 0, tail: 1, type: 'employer' }] });
    expect((await read(path)).instances).toEqual({ employer: [instance] });
  });

  test('a span without a name is refused if it starts within a word, and counted if it ends within one', async () => {
    const writeSpans = (h: number[], t: number[]) =>
      jsonl({ text, h: { pos: h }, t: { pos: t }, relation: 'employer' });
    await expect(read(writeSpans([2, 10], [20, 29]))).rejects.toThrow('starts within a word');
    expect((await read(writeSpans([0, 7], [18, 26]))).notes).toEqual([
      expect.stringContaining('part of a longer word'),
    ]);
    expect((await read(writeSpans([0, 8], [18, 27]))).notes).toEqual([]);
  });
});
