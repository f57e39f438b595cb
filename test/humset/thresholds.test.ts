import { expect, test } from 'vitest';
import { mean, range } from '../../src/collections.ts';
import { Random } from '../../src/engine/random.ts';
import { measure } from '../../src/models/adapters/metrics.ts';
import {
  expectedThresholds,
  pooledThresholds,
  sampleSheet,
  separateThresholds,
} from '../../src/models/adapters/thresholds.ts';

const sigmoid = (logit) => 1 / (1 + Math.exp(-logit));

/** Thirty rare labels. The model's logits are the true ones plus `error`. */
function simulated(seed, rows, error) {
  const random = new Random(seed);
  return range(rows).map(() => {
    const logits = range(30).map((label) => -6 + (1.5 + label / 20) * random.normal());
    return {
      truth: logits.map((logit) => Number(random.uniform() < sigmoid(logit))),
      probabilities: logits.map((logit) => sigmoid(logit + error)),
    };
  });
}

test.each([0, -2, 2])('with logits that are off by %d, pooled thresholds do better on new rows', (error) => {
  const unseen = simulated('unseen', 20_000, error);
  const scoreOf = (rule) =>
    mean(range(3).map((seed) => measure(unseen, rule([simulated(seed, 1000, error)])[0]).averages.macro_f1));
  expect(scoreOf(pooledThresholds)).toBeGreaterThan(scoreOf(separateThresholds));
});

test('a threshold is half of the expected F1 where no shift does better, and above every row if none has the label', () => {
  const rows = [1, 1, 0].map((truth) => ({ truth: [truth, 0], probabilities: [0.9, 0.3] }));
  const [[common, absent]] = pooledThresholds([rows]);
  expect(common).toBeCloseTo(2.7 / (3 + 2.7));
  expect(absent).toBeGreaterThan(0.3);
});

const CATEGORIES = [{ name: 'all', labels: range(30).map(String) }];

test.each([
  ['pooled', pooledThresholds],
  ['expected', expectedThresholds],
])('%s thresholds do not flood rows with a label that was not learned', (_, rule) => {
  const guess = (seed, rows) => {
    const random = new Random(seed);
    return range(rows).map(() => ({
      truth: range(30).map(() => Number(random.uniform() < 0.05)),
      probabilities: range(30).map(() => sigmoid(-3 + 0.1 * random.normal())),
    }));
  };
  const unseen = guess('unseen', 2000);
  const findWorstShare = ([thresholds]) =>
    Math.max(
      ...thresholds.map((at, label) => mean(unseen.map(({ probabilities }) => Number(probabilities[label] >= at)))),
    );
  expect(findWorstShare(separateThresholds([guess(0, 600)]))).toBeGreaterThan(0.8);
  expect(findWorstShare(rule([guess(0, 600)], CATEGORIES))).toBeLessThan(3 * 0.05);
});

test('expected thresholds come near the best ones for true probabilities, and are the default without rows', () => {
  const unseen = simulated('unseen', 20_000, 0);
  const scoreAt = ([thresholds]) => measure(unseen, thresholds).averages.macro_f1;
  const best = scoreAt(separateThresholds([unseen]));
  expect(scoreAt(expectedThresholds([simulated(1, 1000, 0)], CATEGORIES))).toBeGreaterThan(best - 0.04);
  expect(expectedThresholds([[]], CATEGORIES)[0][0]).toBeCloseTo(0.25);
});

test('untagged rows undo the bias of rows that were picked for being likely to have a label', async () => {
  const [sheet, unseen] = [simulated('sheet', 3000, 0), simulated('unseen', 10_000, 0)];
  const isPicked = ({ probabilities }) => Math.max(...probabilities.slice(0, 10)) > 0.3;
  const [picked, untagged] = [sheet.filter(isPicked), sheet.filter((row) => !isPicked(row))];
  const typical = await sampleSheet([picked], untagged, async (rows) => [rows]);
  const scoreAt = ([thresholds]) => measure(unseen, thresholds.slice(0, 10)).averages.macro_f1;
  expect(scoreAt(expectedThresholds([picked], CATEGORIES, typical))).toBeGreaterThan(
    scoreAt(expectedThresholds([picked], CATEGORIES)) + 0.01,
  );
});

test('a large sheet is sampled with its tagged rows in proportion', async () => {
  const tagged = simulated('tagged', 100, 0);
  const [typical] = await sampleSheet([tagged], range(30_000), async (rows) => [
    rows.map(() => ({ probabilities: [] })),
  ]);
  expect([typical.length, typical.filter((row) => 'truth' in row).length]).toEqual([3010, 10]);
});
