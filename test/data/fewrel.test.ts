import { truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readInstances, readRelationSet, readRelationTexts } from '../../src/data/fewrel.ts';
import { UserError } from '../../src/errors.ts';
import { scratchFiles } from './scratch-files.ts';

const file = scratchFiles();
const json = JSON.stringify;

const tokens = ['the', 'Loire', '\u00a0', 'crosses', 'Orléans', ',', 'Orléans'];
const river = { tokens, h: ['orléans', 'Q1', [[4], [6]]], t: ['the loire', 'Q2', [[0, 1]]] };
const city = { tokens: ['Lima', 'NaN', '"x": {'], h: ['lima', 'Q3', [[0]]], t: ['nan', 'Q4', [[1, 2]]] };
const expected = [
  { tokens, head: { start: 4, end: 5 }, tail: { start: 0, end: 2 } },
  { tokens: city.tokens, head: { start: 0, end: 1 }, tail: { start: 1, end: 3 } },
];

describe('readRelationSet', () => {
  test('takes the first mention of each entity', () => {
    expect([...readRelationSet(file('set.json', json({ P1: [river, city] })))]).toEqual([['P1', expected]]);
  });

  test("keeps the file's order, whatever the keys", () => {
    const key = fc.oneof(fc.nat(30).map(String), fc.constantFrom('__proto__', 'tokens', 'h'), fc.string());
    const property = fc.property(fc.uniqueArray(key, { minLength: 1 }), (ids) => {
      const text = `{${ids.map((id) => `${json(id)}: [${json(city)}]`)}}`;
      expect([...readRelationSet(file('order.json', text))]).toEqual(ids.map((id) => [id, [expected[1]]]));
    });
    fc.assert(property, { seed: 1 });
  });

  test.each([
    [{ ...city, tokens: 'Lima' }, '"tokens" must be a list of words'],
    [{ ...city, t: undefined }, '"t" must be [name, id, [[word indices]]], and holds nothing'],
    [{ ...city, h: ['lima', 'Q3', [0]] }, '"h" must be [name, id, [[word indices]]]'],
    [{ ...city, h: ['lima', 'Q3', [[]]] }, '"h" must be [name, id, [[word indices]]]'],
    [{ ...city, h: ['lima', 'Q3', [[0, 2]]] }, '"h" is at words [0,2], which are not consecutive'],
    [{ ...city, h: ['lima', 'Q3', [[3]]] }, '"h" is at words [3], but the sentence has 3 words'],
    [{ ...city, h: ['lima', 'Q3', [[-1]]] }, '"h" is at words [-1], but'],
    [null, 'found null, not an instance'],
  ])('places a bad instance: %j', (instance, cause) => {
    const path = file('bad.json', json({ P1: [city], P2: [city, instance] }));
    expect(() => readRelationSet(path)).toThrow(`${path}, relation "P2", instance 2: ${cause}`);
  });

  test.each([
    ['', 'is empty'],
    ['{}', 'holds {}, not relations'],
    ['[]', 'holds [], not relations'],
    ['{"P1": 3}', 'relation "P1": found 3, not a list of instances'],
    ['{"P1": [], "P1": []}', 'relation "P1" appears twice'],
    ['{\n"P1": [\n}', 'line 3, column 1: this is not valid JSON'],
    [Buffer.from('{\n"café": []}', 'latin1'), 'line 2: this is not UTF-8 text'],
  ])('refuses %j', (content, message) => {
    const read = (): unknown => readRelationSet(file('bad.json', content));
    expect(read).toThrow(UserError);
    expect(read).toThrow(message);
  });

  test('refuses a missing file, a folder and a huge file', () => {
    const path = file('huge.json', '');
    truncateSync(path, 401 * 2 ** 20);
    expect(() => readRelationSet(path)).toThrow('is over 400 MB');
    expect(() => readRelationSet(`${path}.gone`)).toThrow('does not exist');
    expect(() => readRelationSet(dirname(path))).toThrow('is a folder');
  });
});

describe('readInstances', () => {
  test.each([
    ['a relation set', `{"9": [${json(river)}], "1": [${json(city)}]}\n`],
    ['an indented relation set', json({ b: [river], a: [city] }, null, 2)],
    ['an array with a trailing comma', `[${json(river)},\n${json(city)},\n]`],
    ['JSON Lines from Windows', `\ufeff${json(river)}\r\n\r\n${json(city)}\r\n`],
  ])('reads %s', (_, text) => {
    expect(readInstances(file('input', text))).toEqual(expected);
  });

  test('reads a single instance', () => {
    expect(readInstances(file('input', `${json(river)}\n`))).toEqual([expected[0]]);
  });

  test('gives the line of a bad instance', () => {
    expect(() => readInstances(file('input', `${json(river)}\n\n{}`))).toThrow('input, line 3: "tokens"');
  });
});

describe('readRelationTexts', () => {
  test('reads names with and without descriptions', () => {
    const texts = readRelationTexts(file('names.json', json({ a: ['crosses', 'spans'], b: ['near'], c: 'in' })));
    expect(Object.fromEntries(texts)).toEqual({
      a: { name: 'crosses', description: 'spans' },
      b: { name: 'near', description: '' },
      c: { name: 'in', description: '' },
    });
  });

  test('refuses a file of instances', () => {
    expect(() => readRelationTexts(file('names.json', json({ P1: [city] })))).toThrow('relation "P1": found [{');
  });
});
