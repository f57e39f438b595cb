import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Instance, Span } from '../../src/data/mentions.ts';
import { loadTokenizer } from '../../src/formats/tokenizer.ts';
import { markerIds, TextMaker } from '../../src/models/raps/texts.ts';
import { example } from '../support/cli.ts';

const tokenizer = loadTokenizer(example('tiny-encoder'));
const [[cls], sep] = [tokenizer.opening, tokenizer.sep];
const markers = markerIds(tokenizer);
const piecesOf = (...words: string[]): number[] => words.flatMap((word) => tokenizer.encodeWord(word));

const spanIn = (length: number): fc.Arbitrary<Span> =>
  fc.tuple(fc.nat(length - 1), fc.nat(3)).map(([start, more]) => ({ start, end: Math.min(length, start + 1 + more) }));

const instances: fc.Arbitrary<Instance> = fc
  .array(fc.constantFrom('the', 'river', 'Zzyzx', ' ', '\n', ',', 'Ünïcode'), {
    minLength: 1,
    maxLength: 40,
    size: 'max',
  })
  .chain((tokens) =>
    fc.record({ tokens: fc.constant(tokens), head: spanIn(tokens.length), tail: spanIn(tokens.length) }),
  );

test('an entity closes before its neighbour opens', () => {
  const instance = { tokens: ['a', 'b'], head: { start: 1, end: 2 }, tail: { start: 0, end: 1 } };
  const [a, b] = piecesOf('a', 'b');
  expect(markers).toEqual([1, 2, 3, 4]);
  expect(new TextMaker(tokenizer, 16).sentence(instance)).toEqual({
    instance,
    ids: [cls, 3, a, 4, 1, b, 2, sep],
    halves: [[4], [1]],
    shortened: false,
  });
});

test('markers enclose exactly their entity, and nothing else changes', async () => {
  const property = fc.property(instances, (instance) => {
    const { tokens, head, tail } = instance;
    const { ids } = new TextMaker(tokenizer, 1000).sentence(instance);
    const words = (some: number[]): number[] => some.filter((id) => !markers.includes(id));
    const between = (open: number): number[] =>
      words(ids.slice(ids.indexOf(markers[open]), ids.indexOf(markers[open + 1])));
    expect(words(ids)).toEqual([cls, ...piecesOf(...tokens), sep]);
    expect(between(0)).toEqual(piecesOf(...tokens.slice(head.start, head.end)));
    expect(between(2)).toEqual(piecesOf(...tokens.slice(tail.start, tail.end)));
  });
  await fc.assert(property, { seed: 1 });
});

test('a shortened sentence fills its room, in order, and keeps all four markers', async () => {
  const property = fc.property(instances, fc.integer({ min: 8, max: 40 }), (instance, maxLength) => {
    const whole = new TextMaker(tokenizer, 1000).sentence(instance).ids;
    const { ids, halves, shortened } = new TextMaker(tokenizer, maxLength).sentence(instance);
    expect([ids.length, shortened]).toEqual([Math.min(whole.length, maxLength), whole.length > maxLength]);
    expect(ids).toEqual(expect.arrayContaining([cls, ...markers, sep]));
    expect(halves.map(([position]) => ids[position])).toEqual([markers[0], markers[2]]);
    const rest = [...whole];
    for (const id of ids) expect(rest.splice(0, rest.indexOf(id) + 1)).toContain(id);
  });
  await fc.assert(property, { seed: 2 });
});

test('a relation is its name and description, cut to fit', () => {
  const [a, b] = piecesOf('a', 'b');
  const texts = new TextMaker(tokenizer, 8);
  expect(texts.relation({ name: 'a', description: '' })).toEqual({ ids: [cls, a, sep], halves: [[0], [0, 1, 2]] });
  expect(texts.relation({ name: 'a', description: 'b '.repeat(9) }).ids).toEqual([cls, a, sep, b, b, b, b, sep]);
});

test('a span runs from the opening marker to the closing one, in a shortened sentence too', async () => {
  const brackets = markerIds(tokenizer, 'spans');
  const property = fc.property(instances, fc.integer({ min: 8, max: 60 }), (instance, maxLength) => {
    const marked = new TextMaker(tokenizer, maxLength).sentence(instance).ids;
    const { ids, halves } = new TextMaker(tokenizer, maxLength, 'spans').sentence(instance);
    expect(ids).toEqual(marked.map((id) => brackets[markers.indexOf(id)] ?? id));
    const between = (open: number, close: number): number[] =>
      [...marked.keys()].slice(marked.indexOf(open), marked.indexOf(close) + 1);
    expect(halves).toEqual([between(markers[0], markers[1]), between(markers[2], markers[3])]);
  });
  await fc.assert(property, { seed: 1 });
});

test.each(['markers', 'spans', 'brackets'] as const)(
  'with %s, a prompt moves the entities and changes nothing else',
  async (entities) => {
    const prompted = loadTokenizer(example('tiny-encoder'), 'the river: ');
    const prompt = piecesOf('the', 'river', ':');
    const shift = ({ ids, halves }) => ({
      ids: ids.toSpliced(1, 0, ...prompt),
      halves: halves.map((half) => half.map((position) => position + prompt.length)),
    });
    const property = fc.property(instances, fc.integer({ min: 8, max: 60 }), (instance, maxLength) => {
      const plain = new TextMaker(tokenizer, maxLength, entities);
      const texts = new TextMaker(prompted, maxLength + prompt.length, entities);
      expect(texts.sentence(instance)).toMatchObject(shift(plain.sentence(instance)));
      const relation = { name: 'a b', description: 'c d e' };
      const { ids, halves } = shift(plain.relation(relation));
      expect(texts.relation(relation)).toMatchObject(entities === 'brackets' ? { ids, halves } : { ids });
    });
    await fc.assert(property, { seed: 1 });
  },
);

test('a vocabulary with both masks, as MPNet has, gives its own', () => {
  const ids = { '[MASK]': 107, '<mask>': 30526 };
  const both = Object.create(tokenizer, { findId: { value: (token: string) => ids[token] } });
  expect(new TextMaker(both, 16).mask).toBe(30526);
});
