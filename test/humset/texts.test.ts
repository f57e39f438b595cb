import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import type { Tokenizer } from '../../src/formats/tokenizer.ts';
import { labelsIn, targetsOf } from '../../src/models/adapters/categories.ts';
import { TextMaker } from '../../src/models/adapters/texts.ts';

/** Each character is a token, whose id is its position. */
const tokenizer = { opening: [-1], sep: -2, encode: (text: string) => range(text.length) } as Tokenizer;

test('passages are full, overlap, and cover a text to its end', async () => {
  const property = fc.property(
    fc.integer({ min: 1, max: 300 }),
    fc.integer({ min: 8, max: 60 }),
    (length, maxLength) => {
      const [texts, text] = [new TextMaker(tokenizer, maxLength), 'x'.repeat(length)];
      const passages = texts.passages(text);
      expect(passages[0]).toEqual(texts.opening(text));
      expect([...new Set(passages.flatMap(({ ids }) => ids.slice(1, -1)))]).toEqual(range(length));
      for (const [index, { ids }] of passages.entries()) {
        expect([ids[0], ids.at(-1), ids.length]).toEqual([-1, -2, Math.min(maxLength, length + 2)]);
        if (index > 0) expect(passages[index - 1].ids.slice(2)).toContain(ids[1]);
      }
    },
  );
  await fc.assert(property, { seed: 1 });
});

test('an empty text has no passages', () => {
  expect(new TextMaker(tokenizer, 8).passages('')).toEqual([]);
});

test('labels take their commonest spelling, whatever the order of the rows', () => {
  const rows = [['health'], ['Shelter', 'Health'], ['Health']].map((labels) => ({
    text: '',
    lang: undefined,
    labels: [labels],
  }));
  expect(labelsIn(rows, 0)).toEqual(['Health', 'Shelter']);
  expect(labelsIn(rows.toReversed(), 0)).toEqual(['Health', 'Shelter']);
  expect(targetsOf({ name: 'sectors', labels: ['Health', 'Shelter'] }, ['health', 'Other'])).toEqual([1, 0]);
});
