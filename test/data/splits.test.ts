import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import { nearDuplicates } from '../../src/experiments/data-warnings.ts';
import { assignFolds, splitRows } from '../../src/experiments/humset/splits.ts';

const shares = { validation: 0.1, test: 0.1, seed: 0 };
const rowsOf = (count: number) =>
  range(count).map((row) => ({ text: `t${row}`, document: `d${row >> 2}`, labels: [] }));

test('every row goes to one side, with its document and its equals', async () => {
  const row = fc.record({
    text: fc.nat(300).map(String),
    document: fc.option(fc.nat(60).map(String), { nil: undefined }),
  });
  const property = fc.property(fc.array(row, { maxLength: 60 }), fc.nat(), (linked, seed) => {
    const rows = [...linked, ...rowsOf(40)];
    const parts = Object.values(splitRows('f', rows, { ...shares, seed }));
    expect(parts.flat()).toHaveLength(rows.length);
    for (const key of ['text', 'document']) {
      const own = parts.flatMap((part) => [...new Set(part.flatMap((each) => each[key] ?? []))]);
      expect(new Set(own).size).toBe(own.length);
    }
  });
  await fc.assert(property, { seed: 1 });
});

test('the shares are met, and depend on the seed but not on the order of rows', () => {
  const rows = rowsOf(400);
  const { train, validation, test } = splitRows('f', rows, shares);
  expect([train.length, validation.length, test.length]).toEqual([320, 40, 40]);
  expect(splitRows('f', rows.toReversed(), shares).test).toEqual(test.toReversed());
  expect(splitRows('f', rows, { ...shares, seed: 1 }).test).not.toEqual(test);
});

test('a document that is most of the file trains, and too few documents are refused', () => {
  const large = range(200).map((row) => ({ text: `large ${row}`, document: 'large' }));
  for (const seed of range(20)) {
    expect(splitRows('f', [...large, ...rowsOf(80)], { ...shares, seed }).train).toContain(large[0]);
  }
  expect(() => splitRows('f', rowsOf(8), shares)).toThrow('f has 2 separate documents');
});

test('near-duplicate spellings are found, and numbered or short names are not', () => {
  const names = [
    'Shelter',
    'Sheltre',
    'Sécurité',
    'Securite',
    'Food & Water',
    'Food and water',
    'Phase 1',
    'Phase 2',
    'Cash',
    'WASH',
  ];
  expect(nearDuplicates([...names, 'Shelters'])).toEqual(
    expect.arrayContaining([
      '"Sécurité" and "Securite"',
      '"Food & Water" and "Food and water"',
      '"Shelter" and "Shelters"',
      '"Shelter" and "Sheltre"',
    ]),
  );
  expect(nearDuplicates(names.slice(-4))).toEqual([]);
});

test('a text shares its fold with itself in other punctuation', () => {
  const rows = ['.', ' !'].flatMap((end) => range(20).map((row) => ({ text: `Camp ${row} is flooded${end}` })));
  const folds = assignFolds(rows, 0);
  expect([new Set(folds).size, folds.slice(20)]).toEqual([5, folds.slice(0, 20)]);
});
