import { truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { instanceOf } from '../../src/data/instances.ts';
import { instanceRows, readRelationSet, readRelationTexts } from '../../src/data/relations.ts';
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

const setIn = async (path: string) => [...(await readRelationSet(path)).instances];

async function readInstances(path: string) {
  const instances = [];
  for await (const row of instanceRows(path)) instances.push(instanceOf(row));
  return instances;
}

describe('readRelationSet', () => {
  test('takes the first mention of each entity', async () => {
    expect(await setIn(file('set.json', json({ P1: [river, city] })))).toEqual([['P1', expected]]);
  });

  test("keeps the file's order, whatever the keys", async () => {
    const key = fc.oneof(
      fc.nat(30).map(String),
      fc.constantFrom('__proto__', 'tokens', 'h'),
      fc.stringMatching(/^[a-z"{}:\\]+$/),
    );
    const property = fc.property(fc.uniqueArray(key, { minLength: 1 }), async (ids) => {
      const text = `{${ids.map((id) => `${json(id)}: [${json(city)}]`)}}`;
      expect(await setIn(file('order.json', text))).toEqual(ids.map((id) => [id, [expected[1]]]));
    });
    await fc.assert(property, { seed: 1 });
  });

  const words = ['Peru', 'chose', 'Lima', '.'];
  const lines = (row: object): string => `${json({ ...row, relation: 'capital' })}\n`.repeat(2);
  test.each([
    ['tokens.txt', lines({ token: words, h: { name: 'Lima', pos: [2, 3] }, t: { name: 'Peru', pos: [0, 1] } })],
    ['text.txt', lines({ text: 'Peru chose Lima.', h: { pos: [11, 15] }, t: { pos: [0, 4] } })],
    ['names.jsonl', lines({ text: 'Peru chose Lima.', head: 'Lima', tail: 'Peru' })],
    [
      'table.csv',
      'Title\nText;Head;Tail; Relation\nPeru chose Lima.;lima ;Peru;capital\n;;;\nPeru  chose Lima .;Lima;PERU;Capital \n',
    ],
  ])('reads %s', async (name, content) => {
    const instance = { tokens: words, head: { start: 2, end: 3 }, tail: { start: 0, end: 1 } };
    expect(await setIn(file(name, content))).toEqual([[expect.stringMatching(/^capital$/i), [instance, instance]]]);
  });

  test('takes descriptions from a column', async () => {
    const { descriptions } = await readRelationSet(
      file('a.csv', 'text,head,tail,relation,description\na b,a,b,r,\na b,a,b,r,near\na b,a,b,s,'),
    );
    expect([...descriptions]).toEqual([['r', 'near']]);
  });

  test.each([
    [{ ...city, tokens: 'Lima' }, '"tokens" must be a list of words'],
    [{ ...city, t: undefined }, '"t" must be [name, id, [[word indices]]] or {"pos": [start, end]}, and holds nothing'],
    [{ ...city, h: ['lima', 'Q3', [0]] }, '"h" must be [name, id, [[word indices]]]'],
    [{ ...city, h: ['lima', 'Q3', [[]]] }, '"h" must be [name, id, [[word indices]]]'],
    [{ ...city, h: ['lima', 'Q3', [[0, 2]]] }, '"h" is at words [0,2], which are not consecutive'],
    [{ ...city, h: ['lima', 'Q3', [[3]]] }, '"h" is at words [3], but the sentence has 3 words'],
    [{ ...city, h: ['lima', 'Q3', [[-1]]] }, '"h" is at words [-1], but'],
    [null, 'found null'],
  ])('places a bad instance: %j', async (instance, cause) => {
    const path = file('bad.json', json({ P1: [city], P2: [city, instance] }));
    await expect(readRelationSet(path)).rejects.toThrow(`${path}, relation "P2", instance 2: ${cause}`);
  });

  test.each([
    ['', 'has no rows'],
    ['{}', 'there is no sentence'],
    ['[]', 'has no rows'],
    [`{"P0": [${json(city)}], "P1": 3}`, 'relation "P1": found 3, not a list of instances'],
    [`{"P0": [${json(city)}], "P1": []}`, 'relation "P1": found [], not a list of instances'],
    [`{"P1": [], "P1": [${json(city)}]}`, 'relation "P1" appears twice'],
    ['{\n"P1": [\n}', 'line 3, column 1: this is not valid JSON'],
    [json(city), 'line 1: there is no "relation"'],
  ])('refuses %j', async (content, message) => {
    const reading = readRelationSet(file('bad.json', content));
    await expect(reading).rejects.toThrow(UserError);
    await expect(reading).rejects.toThrow(message);
  });

  test('refuses a missing file, a folder and a huge file', async () => {
    const path = file('huge.json', '{\n');
    truncateSync(path, 401 * 2 ** 20);
    await expect(readRelationSet(path)).rejects.toThrow('is over 400 MB');
    await expect(readRelationSet(`${path}.gone`)).rejects.toThrow('does not exist');
    await expect(readRelationSet(dirname(path))).rejects.toThrow('is a folder');
  });
});

describe('readInstances', () => {
  test.each([
    ['a relation set', `{"9": [${json(river)}], "1": [${json(city)}]}\n`],
    ['an indented relation set', json({ b: [river], a: [city] }, null, 2)],
    ['an array with a trailing comma', `[${json(river)},\n${json(city)},\n]`],
    ['JSON Lines from Windows', `\ufeff${json(river)}\r\n\r\n${json(city)}\r\n`],
  ])('reads %s', async (_, text) => {
    expect(await readInstances(file('input', text))).toEqual(expected);
  });

  test('reads a single instance', async () => {
    expect(await readInstances(file('input', `${json(river)}\n`))).toEqual([expected[0]]);
  });

  test('gives the line of a bad instance', async () => {
    await expect(readInstances(file('input', `${json(river)}\n\n{}`))).rejects.toThrow(
      'input, line 3: there is no sentence',
    );
  });
});

describe('mentions in plain text', () => {
  const marked = (cells: object): string => {
    const { tokens, head, tail } = instanceOf({ place: 'f, line 2', cells });
    return tokens
      .map(
        (word, at) =>
          `${at === head.start ? '[' : ''}${at === tail.start ? '<' : ''}${word}${at + 1 === tail.end ? '>' : ''}${at + 1 === head.end ? ']' : ''}`,
      )
      .join(' ');
  };

  test.each([
    ['Parisians love Paris, France', 'Paris', 'France', 'Parisians love [Paris] , <France>'],
    ['York University is in York', 'York University', 'York', '[York University] is in <York>'],
    ['Bank of Ghana', 'Bank of Ghana', 'Ghana', '[Bank of <Ghana>]'],
    ['a b c', 'a b', 'b c', '[a <b] c>'],
    ['Panama is in Panama', 'Panama', 'Panama', '[Panama] is in <Panama>'],
    ['Tell us of US aid', 'US', 'aid', 'Tell us of [US] <aid>'],
    ['Côte d’Ivoire has Abidjan', "côte d'ivoire", 'Abidjan', '[Côte d ’ Ivoire] has <Abidjan>'],
    ['北京在中国', '北京', '中国', '[北 京] 在 <中 国>'],
  ])('%s', (text, head, tail, expected) => {
    expect(marked({ text, head, tail })).toBe(expected);
  });

  test('a start picks a mention, counting characters as Python does', () => {
    expect(marked({ text: '🌊 a b a', head: 'a', tail: 'b', head_start: '6' })).toBe('🌊 a <b> [a]');
  });

  test.each([
    [{ head: 'Paris' }, 'the head "Paris" is not in the sentence'],
    [{ tail: ' ' }, 'the tail is empty'],
    [{ head_start: 3 }, 'the head "Parisians" is not at character "3"'],
    [{ head: undefined, h: { pos: [3, 99] } }, 'the head is at characters 3 to 99'],
  ])('refuses %j', (change, message) => {
    expect(() => marked({ text: 'Parisians eat', head: 'Parisians', tail: 'eat', ...change })).toThrow(
      `f, line 2: ${message}`,
    );
  });
});

describe('readRelationTexts', () => {
  test('reads names with and without descriptions', async () => {
    const texts = await readRelationTexts(file('names.json', json({ a: ['crosses', 'spans'], b: ['near'], c: 'in' })));
    expect(Object.fromEntries(texts)).toEqual({
      a: { name: 'crosses', description: 'spans' },
      b: { name: 'near', description: '' },
      c: { name: 'in', description: '' },
    });
  });

  test('reads a table', async () => {
    const texts = await readRelationTexts(file('names.csv', 'Relation;Description\nborn_in;a birthplace\n'));
    expect([...texts]).toEqual([['born_in', { name: 'born in', description: 'a birthplace' }]]);
  });

  test('refuses a file of instances', async () => {
    await expect(readRelationTexts(file('names.json', json({ P1: [city] })))).rejects.toThrow(
      'relation "P1": found [{',
    );
  });
});
