import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { humsetSchema, resolvedHumset } from '../../src/config/humset.ts';
import { loadConfig } from '../../src/config/load-config.ts';
import { rapsSchema } from '../../src/config/raps.ts';
import { comparisonTables } from '../../src/report/comparison.ts';
import { publishedAccuracies, publishedMacroF1 } from '../../src/report/published.ts';

const stored = (config) => parse(stringify(config));

test('a variant is compared with the control of its own group, and only on the same items', () => {
  const run = (variant, score, sample = 'same') => ({
    variant,
    column: 'F1',
    seed: 1,
    sample,
    contributions: [score, score],
  });
  const measurements = [
    run(['small', 'baseline'], 0.1),
    run(['small', 'fusion'], 0.3),
    run(['large', 'baseline'], 0.6),
    run(['large', 'fusion'], 0.5),
    run(['large', 'elsewhere'], 0.9, 'other'),
  ];
  const format = (score) => score.toFixed(1);
  const [, differences] = comparisonTables({
    split: 'test',
    title: '',
    items: 'rows',
    format,
    measurements,
    published: [],
  });
  expect(differences.rows).toEqual([
    ['small, fusion', '+0.2 ± 0.0 *'],
    ['large, fusion', '-0.1 ± 0.0 *'],
  ]);
});

test.each([
  ['fewrel', ['seed=1', 'model.fusion=cas'], [82.92, 90.9, 91.29]],
  ['fewrel2', [], [78.9]],
  ['fewrel', ['training.steps=300'], []],
  ['fewrel', ['data.train=subset.json'], []],
  ['fewrel', ['evaluation.sentences=100'], []],
  ['fewrel', ['encoder.model=FacebookAI/roberta-base'], []],
])('published accuracies beside %s with %j', (name, changes, expected) => {
  const scores = publishedAccuracies(stored(loadConfig('raps', rapsSchema, name, changes)), '5-way 1-shot');
  expect(scores.map(({ score }) => score)).toEqual(expected.map((percent) => percent / 100));
});

test.each([
  ['xlm-roberta', ['method=baseline'], 5],
  ['xlm-roberta', ['data.max_train_rows=4000'], 0],
  ['xtremedistil', [], 0],
])('published macro F1 beside %s with %j', (name, changes, count) => {
  expect(publishedMacroF1(stored(resolvedHumset(loadConfig('humset', humsetSchema, name, changes))))).toHaveLength(
    count,
  );
});
