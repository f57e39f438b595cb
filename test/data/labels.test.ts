import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { cleanLabels, labelKey, parseList } from '../../src/data/labels.ts';

const readList = (cell: unknown) => {
  const names = parseList(cell);
  return names && cleanLabels(names, new Set());
};

const WITH_COMMA = 'Impact->Impact On Systems, Services And Networks';

test.each([
  [
    [' Health ', 'health', 'None', null, 'WASH'],
    ['Health', 'WASH'],
  ],
  [`['${WITH_COMMA}', "Children's", None, 'NOT_MAPPED',]`, [WITH_COMMA, "Children's"]],
  ["['Health'\n 'WASH']", ['Health', 'WASH']],
  ["('Health',)", ['Health']],
  [String.raw`['a\'b\xa0c']`, ["a'b\u00a0c"]],
  ...['[]', '[nan]', "['UNKNOWN', 'Unknown', 'n/a', '-']"].map((cell) => [cell, []]),
])('reads the list %j', (cell, labels) => {
  expect(readList(cell)).toEqual(labels);
});

test.each([1, true, { a: 1 }, [0, 1, 0], [['a']], '[0, 1]', '[a, b]', "['a', 'b", "['it's']"].map((cell) => [cell]))(
  'finds no labels in %j',
  (cell) => expect(readList(cell)).toBeUndefined(),
);

test('a list reads the same written out as text', async () => {
  const property = fc.property(fc.array(fc.string({ unit: 'grapheme' })), (labels) => {
    expect(readList(JSON.stringify(labels))).toEqual(readList(labels));
  });
  await fc.assert(property, { seed: 1 });
});

test('spellings of one label share a key', () => {
  expect(labelKey(' Se\u0301curite\u0301 ->  Food\u00a0AID ')).toBe('sécurité->food aid');
  expect(labelKey('Sécurité')).not.toBe(labelKey('Securite'));
});
