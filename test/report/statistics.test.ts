import { expect, test } from 'vitest';
import { mean, range, varianceOfMean } from '../../src/collections.ts';
import { Random } from '../../src/engine/random.ts';
import { labelOutcomes } from '../../src/experiments/humset/outcomes.ts';
import { measure } from '../../src/models/adapters/metrics.ts';
import {
  macroF1Contributions,
  macroPrecisionContributions,
  overSeeds,
  pairedDifference,
} from '../../src/report/statistics.ts';
import { tsne } from '../../src/report/tsne.ts';

test("the interval over seeds is SciPy's t.interval", () => {
  const { mean, ci95 } = overSeeds([
    [0, 1],
    [0.5, 1],
    [0.75, 1],
  ]);
  expect(mean + ci95).toBeCloseTo(1.1826562, 6);
});

test("one seed's difference has the interval of SciPy's ttest_rel", () => {
  const { mean, ci95 } = pairedDifference([
    [
      [1, 0.8, 0.6, 1, 0.4],
      [0.8, 0.8, 0.2, 0.6, 0.6],
    ],
  ]);
  expect(mean + ci95).toBeCloseTo(0.4837864, 6);
});

test("several seeds' difference has the width of SciPy's Welch interval, on the means by seed and by item", () => {
  const runs = [
    [1, 0, 1, 1],
    [0, 0, 1, -1],
    [1, 0, 1, 0],
  ];
  expect(pairedDifference(runs.map((run) => [run, [0, 0, 0, 0]])).ci95).toBeCloseTo(0.8583729, 6);
});

test('runs that equal their controls differ by exactly nothing', () => {
  expect(
    pairedDifference([
      [
        [1, 0],
        [1, 0],
      ],
      [
        [0, 0],
        [0, 0],
      ],
    ]),
  ).toEqual({ mean: 0, ci95: 0, seeds: 2 });
});

test.each([
  ['macro_f1', macroF1Contributions],
  ['macro_precision', macroPrecisionContributions],
])("rows' contributions give %s, and the standard error of a bootstrap", (name, contribute) => {
  const random = new Random('rows');
  const outcomes = range(600).map(() => {
    const truth = [0.4, 0.1, 0].map((share) => Number(random.uniform() < share));
    return { truth, probabilities: truth.map((has) => 0.3 * has + 0.6 * random.uniform()) };
  });
  const thresholds = [0.5, 0.5, 0.9];
  const score = (rows) => measure(rows, thresholds).averages[name];
  const labels = labelOutcomes(
    ['a', 'b', 'never'],
    outcomes,
    thresholds,
    outcomes.map(() => ''),
  );
  const contributions = contribute(labels, outcomes.length);
  expect(mean(contributions)).toBeCloseTo(score(outcomes), 12);
  const resampled = range(1000).map(() => score(outcomes.map(() => outcomes[random.integer(outcomes.length)])));
  expect(Math.sqrt(varianceOfMean(contributions) / (1000 * varianceOfMean(resampled)))).toBeCloseTo(1, 1);
});

test('the worst mistakes are the surest ones', () => {
  const rows = [
    [0, 0.6],
    [0, 0.9],
    [0, 0.7],
    [1, 0.99],
    [1, 0.1],
    [0, 0.01],
  ];
  const outcomes = rows.map(([has, probability]) => ({ truth: [has], probabilities: [probability] }));
  const [{ false_alarms, misses }] = labelOutcomes(['a'], outcomes, [0.5], [...'uvwxyz']);
  expect([false_alarms, misses].map((list) => list.map(({ text }) => text))).toEqual([['v', 'w'], ['y']]);
});

test.each([1e-3, 1, 1e3])('t-SNE keeps clusters of scale %d apart', (scale) => {
  const random = new Random('clusters');
  const vectors = range(90).map((row) =>
    range(50).map((axis) => scale * (random.normal() + (axis === row % 3 ? 10 : 0))),
  );
  const places = tsne(vectors);
  for (const [row, [x, y]] of places.entries()) {
    const distances = places.map(([u, v], other) => (other === row ? Infinity : Math.hypot(x - u, y - v)));
    expect(distances.indexOf(Math.min(...distances)) % 3).toBe(row % 3);
  }
});
