// The rule for "none", on vectors that are given rather than encoded.
import { beforeAll, expect, test } from 'vitest';
import { rapsModelSchema } from '../../src/config/raps.ts';
import { fromSeed, ParameterSet } from '../../src/engine/parameters.ts';
import { Matcher } from '../../src/models/raps/matcher.ts';
import { SupportSet } from '../../src/models/raps/support-set.ts';
import { startTestEngine } from '../support/numeric.ts';

beforeAll(startTestEngine);

/** A vector is a head and a tail of two numbers each. A relation's text equals its first example, unless `traits` has one. */
async function judge(examples: Record<string, number[][]>, queries: number[][], rule, traits = {}) {
  using parameters = new ParameterSet();
  const variant = rapsModelSchema.parse({ prototype: 'mean', entities: 'brackets', scores: 'distance' });
  const model = {
    matcher: new Matcher(parameters.from(fromSeed(0), 'frozen'), variant, 4),
    encodeTexts: async (texts) => texts.map(({ ids }) => Float32Array.from(ids)),
  };
  const relations = Object.entries(examples).map(([id, vectors]) => {
    const sentences = vectors.map((ids) => ({ ids }));
    return { id, sentences, text: sentences[0], ...traits };
  });
  const support = await SupportSet.encode(model, relations, rule);
  const verdicts = await support.judge(queries.map((query) => Float32Array.from(query)));
  return verdicts.map(({ best, objection, score }) => ({ answer: objection ?? relations[best].id, score }));
}

const answers = async (...args: Parameters<typeof judge>) => (await judge(...args)).map(({ answer }) => answer);
const LENIENT = { none_threshold: -100 };

test('a reversed pair gets no relation, unless the two directions are close or the relation is symmetric', async () => {
  const reversed = [[0, 0, 2, 0]];
  expect(await answers({ a: [[2, 0, 0, 0]] }, [[2, 0, 0, 0], ...reversed], LENIENT)).toEqual(['a', 'direction']);
  expect(await answers({ a: [[1.1, 0, 0.9, 0]] }, reversed, LENIENT)).toEqual(['a']);
  expect(await answers({ a: [[2, 0, 0, 0]] }, reversed, { none_threshold: -1 }, { symmetric: true })).toEqual(['a']);
  expect(await answers({ a: [[2, 0, 0, 0]] }, reversed, undefined)).toEqual(['a']);
});

test('a pair gets no relation if, reversed, it fits another better, unless the two are inverses', async () => {
  const a = [[3, 0, 0, 0]];
  // Reversed, this scores 0.3 more for b than it does for a as it stands.
  expect(await answers({ a, b: [[0, 0, 0, 3]] }, [[1.5, 1.6, 0, 0]], LENIENT)).toEqual(['direction']);
  expect(await answers({ a, b: [[0, 0, 0, 3]] }, [[1.6, 1.5, 0, 0]], LENIENT)).toEqual(['a']);
  expect(await answers({ a, b: [[0, 0, 3, 1]] }, [[3, 0.8, 0, 0]], LENIENT)).toEqual(['a']);
});

test("the threshold follows the distances between the support set's relations", async () => {
  const rule = { none_threshold: -2, none_background: -8 };
  const apart = (distance: number) => ({ a: [[5, 0, 0, 0]], b: [[5, distance, 0, 0]] });
  // Their scores for a are −1.125 and −2.42. The background is −½ distance², and the threshold −⅔ + background / 6.
  const queries = [1.5, 2.2].map((offset) => [5 + offset, 0, 0, 0]);
  expect(await answers(apart(4), queries, rule)).toEqual(['a', 'threshold']);
  expect(await answers(apart(1), queries, rule)).toEqual(['threshold', 'threshold']);
  expect(await answers(apart(6), queries, rule)).toEqual(['a', 'a']);
  expect(await answers({ a: [[5, 0, 0, 0]] }, queries, rule)).toEqual(['a', 'threshold']);
});

test("the threshold eases where examples lie far from their relation's text", async () => {
  const rule = { none_threshold: -2, none_background: -8, none_fit: -2 };
  // The prototype is [5, 0, 0, 0], and the query scores −2.42. The fit is −2 offset², and the threshold −14/9 + 2 fit / 9.
  const ask = (offset: number) =>
    answers({ a: [[5, offset, 0, 0]] }, [[7.2, 0, 0, 0]], rule, { text: { ids: [5, -offset, 0, 0] } });
  expect([await ask(1), await ask(1.3), await ask(1.5)].flat()).toEqual(['threshold', 'threshold', 'a']);
});

test('each example of "none" counts, however far their mean is', async () => {
  const a = [[5, 0, 0, 0]];
  const none = [-20, 1].map((y) => [5, y, 0, 0]);
  const queries = [0.9, 0.1].map((y) => [5, y, 0, 0]);
  expect(await answers({ a }, queries, LENIENT)).toEqual(['a', 'a']);
  expect(await answers({ a, none }, queries, LENIENT)).toEqual(['example', 'a']);
});

test('the score is a softmax over the relations and the threshold', async () => {
  const [{ score }] = await judge({ a: [[5, 0, 0, 0]], b: [[5, 2, 0, 0]] }, [[5, 0, 0, 0]], { none_threshold: -1 });
  expect(score).toBeCloseTo(1 / (1 + Math.exp(-2) + Math.exp(-1)), 5);
});

test("a relation's text counts as one example, and more examples make its score stricter", async () => {
  const example = [4, 0, 0, 0];
  const examples = { a: [example, example, example], b: [example] };
  const [{ answer, score }] = await judge(examples, [example], { none_threshold: -1 }, { text: { ids: [0, 0, 0, 0] } });
  // The prototypes are 3 and 2, so a scores −½ · 1² · 1.2, and b −½ · 2².
  expect(answer).toBe('a');
  expect(score).toBeCloseTo(1 / (1 + Math.exp(-2 + 0.6) + Math.exp(-1 + 0.6)), 5);
});
