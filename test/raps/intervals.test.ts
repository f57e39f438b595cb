import { expect, test } from 'vitest';
import { mean, range } from '../../src/collections.ts';
import { Random } from '../../src/engine/random.ts';
import { estimateAccuracy, estimateShare, type Proportion } from '../../src/models/raps/intervals.ts';
import { keepOneRelation, scoreAnswers } from '../../src/models/raps/support-scores.ts';

const coverage = (intervals: Proportion[], truth: number): number =>
  mean(intervals.map(({ low, high }) => Number(low <= truth && truth <= high)));

test("independent cases get Wilson's interval, and repeating them does not narrow it", () => {
  const cases = range(20).map((index) => [index < 15]);
  // scipy.stats.binomtest(15, 20).proportion_ci(method='wilson')
  const wilson = { value: 0.75, low: expect.closeTo(0.5313, 4), high: expect.closeTo(0.8881, 4) };
  expect(estimateShare(cases)).toEqual(wilson);
  expect(estimateShare(cases.map(([isHit]) => new Array(30).fill(isHit)))).toEqual(wilson);
  expect(estimateShare([[true], [true], []]).low).toBeLessThan(0.4);
  expect(estimateShare([[]])).toBeUndefined();
});

/** A file of 6 relations, whose sentences are points on a line, scored by the nearest prototype in 3-way episodes. */
function simulate(seed: number, sentences: number, shots: number, episodeCount: number): Proportion {
  const random = new Random(seed, sentences, shots);
  const relations = range(6).map((relation) => range(sentences).map(() => ({ x: relation + 0.8 * random.normal() })));
  const episodes = range(episodeCount).map(() =>
    random.sample(relations, 3).map((relation) => {
      const [query, ...support] = random.sample(relation, shots + 1);
      return { relation, support, queries: [query] };
    }),
  );
  const accuracies = episodes.map((draws) => {
    const prototypes = draws.map(({ support }) => mean(support.map(({ x }) => x)));
    const isNearest = (x: number, own: number): boolean =>
      prototypes.every((other) => Math.abs(x - other) >= Math.abs(x - prototypes[own]));
    return mean(draws.map(({ queries }, own) => Number(isNearest(queries[0].x, own))));
  });
  return estimateAccuracy(episodes, accuracies);
}

test.each([
  [2, 1],
  [8, 1],
  [8, 5],
  [60, 1],
])('with %d sentences a relation and %d shots, the interval covers the accuracy on new sentences', (count, shots) => {
  const intervals = range(150).map((seed) => simulate(seed, count, shots, 300));
  const truth = mean(intervals.map(({ value }) => value));
  expect(coverage(intervals, truth)).toBeGreaterThan(0.9);
  const deviation = Math.sqrt(mean(intervals.map(({ value }) => (value - truth) ** 2)));
  expect(mean(intervals.map(({ low, high }) => (high - low) / 2))).toBeLessThan(1.3 * 1.96 * deviation);
});

test('answers are scored for each relation, for "none", and overall without "none"', () => {
  const pairs = ['a a', 'a a', 'a b', 'a none', 'b b', 'none a', 'none a', 'none none'].map((pair) => pair.split(' '));
  const answers = pairs.map(([actual, predicted], row) => ({ sentence: String(row >> 1), actual, predicted }));
  const { relations, none, micro, ...rest } = scoreAnswers(answers, ['a', 'b', 'c']);
  const values = ({ precision, recall, f1 }) => [precision, recall, f1].map((figure) => figure?.value);
  const near = (...expected: number[]) => expected.map((value) => expect.closeTo(value));
  expect(values(relations.a)).toEqual(near(2 / 4, 2 / 4, 1 / 2));
  expect(values(relations.b)).toEqual(near(1 / 2, 1, 2 / 3));
  expect(relations.c).toEqual({ actual: 0, predicted: 0 });
  expect(values(none)).toEqual(near(1 / 2, 1 / 3, 2 / 5));
  expect(values(micro)).toEqual(near(3 / 6, 3 / 5, 6 / 11));
  expect(rest).toMatchObject({ rows: 8, sentences: 4, macro_f1: expect.closeTo(7 / 12) });
  expect(rest.confusions[0]).toEqual({ actual: 'none', predicted: 'a', rows: 2 });
});

test('a pair that holds several relations is right if it is given any of them', () => {
  const answers = ['1 a b', '1 b b', '2 none c', '2 a c', '2 b c', '3 none none'].map((line) => {
    const [pair, actual, predicted] = line.split(' ');
    return { pair, sentence: pair, actual, predicted };
  });
  expect(keepOneRelation(answers)).toEqual([answers[1], answers[3], answers[5]]);
});

test("F1's interval covers the true F1 when each sentence is in the file three times", () => {
  const intervals = range(400).map((seed) => {
    const random = new Random(seed);
    const answers = range(40).flatMap((sentence) => {
      const holds = random.uniform() < 0.5;
      const isGiven = random.uniform() < (holds ? 0.7 : 0.3);
      const answer = { sentence: String(sentence), actual: holds ? 'a' : 'none', predicted: isGiven ? 'a' : 'none' };
      return [answer, answer, answer];
    });
    return scoreAnswers(answers, ['a']).micro.f1;
  });
  expect(coverage(intervals, 0.7)).toBeCloseTo(0.95, 1);
});
