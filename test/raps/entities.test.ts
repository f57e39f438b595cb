import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { NameList, parseEntities } from '../../src/data/entities.ts';
import { locateWords } from '../../src/data/mentions.ts';
import { locateSentences } from '../../src/data/sentences.ts';
import { decodeTags } from '../../src/models/entities/tags.ts';

const cut = (text: string, { start, end }): string => [...text].slice(start, end).join('');

test.each([
  ['B-P I-P O B-L', '0-2P 3-4L'],
  ['B-P B-P I-L', '0-1P 1-2P 2-3L'],
  ['O I-P I-P O I-P', '1-3P 4-5P'],
  ['S-P B-P E-P I-P U-P', '0-1P 1-3P 3-4P 4-5P'],
  ['LOC LOC O B-WORK-OF-ART', '0-2LOC 3-4WORK-OF-ART'],
])('the tags %s are the entities %s', (tags, expected) => {
  const entities = decodeTags(tags.split(' '));
  expect(entities.map(({ start, end, type }) => `${start}-${end}${type}`).join(' ')).toBe(expected);
});

test('listed names are found as whole words, the longest first, and capitals count only where they are listed', () => {
  const names = ['New York', 'NEW YORK TIMES', 'York', 'US', 'aspirin', 'Coca-Cola', '東京'].map((name) => ({ name }));
  const text = '😀 Us? Aspirin, the New\nYork Times told us, is big in YORK, Yorkshire, the US, 東京都 and Coca‑Cola.';
  const found = new NameList(names).find(text).map((entity) => cut(text, entity));
  expect(found).toEqual(['Aspirin', 'New\nYork Times', 'YORK', 'US', '東京', 'Coca‑Cola']);
});

test("a row's spans are read in the usual layouts, and wrong ones are refused", () => {
  const parse = (entities: unknown) => parseEntities({ place: 'row 1', cells: { entities } }, '😀 Lima, Peru');
  const expected = [
    { start: 2, end: 6, type: 'LOC' },
    { start: 8, end: 12, type: '' },
  ];
  expect(
    parse([
      { start_offset: 7, end_offset: 12 },
      { start: 2, end: 6, label: 'LOC', text: 'Lima' },
    ]),
  ).toEqual(expected);
  expect(parse('[[2, 6, "LOC"], [8, 12]]')).toEqual(expected);
  expect([parse(''), parse(null), parse(undefined)]).toEqual([[], [], undefined]);
  expect(() => parse([{ start: 3, end: 7, text: 'Lima' }])).toThrow('covers "ima,"');
  expect(() => parse([[8, 13]])).toThrow('a text of 12 characters');
  expect(() => parse(['Lima'])).toThrow('row 1: "entities" holds "Lima"');
});

test('words, sentences and entities keep their places, and no sentence ends inside an entity', async () => {
  const texts = fc
    .array(fc.constantFrom('It ran', '. ', '! ', '\n\n', ' ', '😀', 'Yahoo', '北京。'), {
      minLength: 1,
      size: 'medium',
    })
    .map((pieces) => `${pieces.join('')}End`);
  const property = fc.property(texts, fc.array(fc.tuple(fc.nat(), fc.nat(3))), (text, picks) => {
    const words = locateWords(text);
    expect(words.map((word) => cut(text, word))).toEqual(words.map(({ word }) => word));
    const entities = picks
      .map(([pick, more]) => words.slice(pick % words.length).slice(0, 1 + more))
      .map((own) => ({ start: own[0].start, end: own.at(-1).end, type: '' }))
      .sort((a, b) => a.start - b.start);
    const sentences = locateSentences(text, entities);
    for (const { start, text: own } of sentences) expect(cut(text, { start, end: start + [...own].length })).toBe(own);
    expect(sentences.flatMap((sentence) => sentence.entities.map((entity) => cut(sentence.text, entity)))).toEqual(
      entities.map((entity) => cut(text, entity)),
    );
  });
  await fc.assert(property, { seed: 1 });
});
