import { expect, test } from 'vitest';
import { mean, range } from '../../src/collections.ts';
import { Random } from '../../src/engine/random.ts';
import { assignFolds, releaseLargeDocument } from '../../src/experiments/humset/splits.ts';
import { meanMacroF1, scoreCategory } from '../../src/models/adapters/metrics.ts';
import { assessLabel } from '../../src/models/adapters/trust.ts';

/** `hits` of the rows that have the label are given it, and so are `alarms` others. */
const assess = (rows: number, hits: number, alarms: number) =>
  assessLabel({ actual: range(rows), predicted: [...range(hits), ...range(alarms).map((row) => rows + row)] });

test("the intervals are Wilson's", () => {
  // Newcombe (1998) gives 0.2553 to 0.3662 for 81 of 263.
  expect(assess(263, 81, 0).recall).toEqual({
    value: 81 / 263,
    low: expect.closeTo(0.2553, 3),
    high: expect.closeTo(0.3662, 3),
  });
});

test.each([
  [1, 1, 0, 'too few rows to tell'],
  [0, 0, 0, 'too few rows to tell'],
  [50, 45, 5, 'reliable'],
  [12, 10, 2, 'check by hand'],
  [2, 2, 40, 'mostly wrong'],
  [40, 2, 0, 'mostly missed'],
])('%d rows with %d hits and %d false alarms: %s', (rows, hits, alarms, verdict) => {
  expect(assess(rows, hits, alarms).verdict).toBe(verdict);
});

test('one row gives no figure', () => {
  expect(assess(1, 1, 0)).toMatchObject({ rows: 1, given: 1, precision: undefined, recall: undefined });
});

test.each([
  [0.05, 0.5, 1],
  [0.05, 0.9, 1],
  [0.3, 0.7, 1],
  [0.3, 0.7, 5],
])('intervals cover the truth 19 times in 20: share %d, recall %d, documents of %d', (share, recall, size) => {
  const alarmRate = 0.03;
  const precision = (share * recall) / (share * recall + (1 - share) * alarmRate);
  const documents = range(400).map((row) => Math.floor(row / size));
  const random = new Random('coverage');
  const covered = range(1000).flatMap(() => {
    // The rows of a document are all alike, which is the worst case.
    const draws = range(400 / size).map(() => [random.uniform() < share, random.uniform()] as const);
    const pick = (holds: (has: boolean, draw: number) => boolean) =>
      range(400).filter((row) => holds(...draws[documents[row]]));
    const rows = { actual: pick((has) => has), predicted: pick((has, draw) => draw < (has ? recall : alarmRate)) };
    const trust = assessLabel(rows, documents);
    return Object.entries({ precision, recall }).flatMap(([name, truth]) =>
      trust[name] ? Number(trust[name].low <= truth && truth <= trust[name].high) : [],
    );
  });
  expect(mean(covered)).toBeGreaterThan(0.93);
  expect(mean(covered)).toBeLessThan(0.975);
});

test('a label that no row has counts as 0 in the papers, and is otherwise left out', () => {
  const outcomes = [{ truth: [1, 0], probabilities: [0.9, 0.1] }];
  expect(scoreCategory(['a', 'b'], outcomes, [0.5, 0.5], 'all').macro_f1).toBe(0.5);
  const some = scoreCategory(['a', 'b'], outcomes, [0.5, 0.5], 'present');
  expect(some).toMatchObject({ macro_f1: 1, absent: ['b'] });
  const none = scoreCategory(['c'], [{ truth: [0], probabilities: [0.1] }], [0.5], 'present');
  expect(meanMacroF1(JSON.parse(JSON.stringify({ some, none })))).toBe(1);
});

test('folds are even, and keep a document or a repeated text together', () => {
  const rows = range(50).map((row) => ({ text: `text ${row % 45}`, document: row < 20 ? `${row % 5}` : undefined }));
  const folds = assignFolds(rows, 0);
  for (const row of range(5)) expect(new Set([0, 5, 10, 15, 45].map((offset) => folds[row + offset])).size).toBe(1);
  expect(range(5).map((fold) => folds.filter((own) => own === fold).length)).toEqual([10, 10, 10, 10, 10]);
});

test('a document with most of the rows is spread over the folds, and the others stay whole', () => {
  const rows = range(100).map((row) => ({ text: `row ${row}`, document: row < 90 ? 'large' : 'small' }));
  const folds = assignFolds(releaseLargeDocument(rows), 0);
  expect([new Set(folds.slice(0, 90)).size, new Set(folds.slice(90)).size]).toEqual([5, 1]);
  const even = rows.slice(80);
  expect(releaseLargeDocument(even)).toBe(even);
});
