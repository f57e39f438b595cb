import { describe, expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import { readLabelList } from '../../src/data/label-list.ts';
import { countProbeParts, settleModel, suitsProbe } from '../../src/experiments/humset/automatic-method.ts';
import { findKeyWords } from '../../src/models/adapters/explanation.ts';
import { pickInformativeRows, rankDoubts } from '../../src/models/adapters/row-ranking.ts';
import { scratchFiles } from '../data/scratch-files.ts';

const write = scratchFiles();

describe('findKeyWords', () => {
  const WEIGHTS = [{ water: 3, thirsty: 2, the: 0.1, not: -1 }, { 食物: 4 }];
  let scored = 0;
  const score = async (texts: string[]) => {
    scored += texts.length;
    return texts.map((text) =>
      WEIGHTS.map((weights) => {
        const logit = Object.entries(weights).reduce(
          (total, [word, weight]) => total + (text.toLowerCase().includes(word) ? weight : 0),
          -2,
        );
        return 1 / (1 + Math.exp(-logit));
      }),
    );
  };

  test('names the words that raise a label, even if they are repeated or written without spaces', async () => {
    const text = 'Thirsty, and the Water is not water. 我们需要食物';
    const texts = [
      { text, labels: [0, 1] },
      { text: 'no label', labels: [] },
      { text, labels: [1] },
    ];
    expect(await findKeyWords(texts, score)).toEqual([[['Water', 'Thirsty'], ['食物']], [], [['食物']]]);
  });

  test('finds words at both ends of a long text, without a pass for each of its words', async () => {
    scored = 0;
    const text = `water ${range(3000)
      .map((index) => `w${index}`)
      .join(' ')} 食物`;
    expect(await findKeyWords([{ text, labels: [0, 1] }], score)).toEqual([[['water'], ['食物']]]);
    expect(scored).toBeLessThan(250);
  });
});

test("a row's doubt is its least likely label", () => {
  const outcomes = [
    { truth: [1, 0], probabilities: [0.8, 0.3] },
    { truth: [0, 1], probabilities: [0.6, 0.05] },
    { truth: [0, 0], probabilities: [0.9, 0.1] },
  ];
  expect(rankDoubts([outcomes]).map(({ row, label }) => [row, label])).toEqual([
    [1, 1],
    [2, 0],
    [0, 1],
  ]);
});

describe('pickInformativeRows', () => {
  const sure = range(10).map((row) => ({ probabilities: [0.99, 0.01], tokens: [row] }));

  test('doubt about a rare label counts for more than doubt about a common one', () => {
    const unsure = [
      { probabilities: [0.5, 0.01], tokens: [10] },
      { probabilities: [0.99, 0.5], tokens: [11] },
    ];
    expect(pickInformativeRows([...sure, ...unsure], 2)).toEqual([11, 10]);
  });

  test('a row in other words comes before a copy of one that is picked, and no row comes twice', () => {
    const unsure = [
      { probabilities: [0.99, 0.5], tokens: [20, 21] },
      { probabilities: [0.99, 0.45], tokens: [21, 20] },
      { probabilities: [0.99, 0.3], tokens: [30, 31] },
    ];
    const picked = pickInformativeRows([...sure, ...unsure], 100);
    expect(picked.slice(0, 2)).toEqual([10, 12]);
    expect(picked.toSorted((a, b) => a - b)).toEqual(range(13));
    expect(pickInformativeRows([...sure, ...unsure], 1, [unsure[0]])).toEqual([12]);
  });
});

test('`auto` takes the probe for a small file, unless fine-tuning is asked for', () => {
  const rows = (count: number, length = 10) => Array(count).fill({ text: 'x'.repeat(length) });
  expect([rows(2000), rows(2001), rows(500, 10_000)].map((own) => suitsProbe(own))).toEqual([true, false, false]);
  expect(suitsProbe(rows(9000), 600)).toBe(true);
  expect([rows(9000), rows(700, 10_000)].map(countProbeParts)).toEqual([1, 3]);
  const config = { data: { train: 'rows.csv' }, joint: {} };
  expect([config, { ...config, training: { epochs: 1 } }].map((own) => settleModel(own))).toEqual([undefined, 'joint']);
});

describe('readLabelList', () => {
  test.each([
    ['a.txt', '\ufeffWater: wells: and taps\r\n\r\n Food \r\n'],
    ['a.csv', 'Label;Description\r\nWater;wells: and taps\r\n;\r\nFood;\r\n'],
    ['a.jsonl', '{"name": "Water", "description": "wells: and taps"}\n{"name": "Food"}\n'],
  ])('reads %s', async (name, content) => {
    expect(await readLabelList(write(name, content), {})).toEqual([
      { label: 'Water', description: 'wells: and taps' },
      { label: 'Food' },
    ]);
  });

  test.each([
    ['b.csv', 'Water\nFood\n', /no column "label"/],
    ['b.txt', 'Water\nwater\n', /line 2: "water" is listed twice/],
    ['c.txt', 'label\tdescription\n', /name it \.tsv/],
    ['c.csv', 'category,label\nneeds,Water\n,Food\n', /"Food" has no category/],
    ['d.txt', '\n', /lists no labels/],
  ])('refuses %s', async (name, content, message) => {
    await expect(readLabelList(write(name, content), {})).rejects.toThrow(message);
  });
});
