import { expect, test } from 'vitest';
import { mean, range } from '../../src/collections.ts';
import { Random } from '../../src/engine/random.ts';
import { measure } from '../../src/models/adapters/metrics.ts';
import { pooledThresholds, separateThresholds } from '../../src/models/adapters/thresholds.ts';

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

test('a threshold is half of the best F1 where no shift does better, and 0.5 for a label that never occurs', () => {
  const rows = [1, 1, 0].map((truth) => ({ truth: [truth, 0], probabilities: [0.9, 0.1] }));
  expect(pooledThresholds([rows])).toEqual([[expect.closeTo(0.4), 0.5]]);
});
