import { truncateSync } from 'node:fs';
import { expect, test } from 'vitest';
import { History, type StepLine } from '../../src/training/history.ts';
import { scratchFolder } from '../support/cli.ts';

const scratch = scratchFolder();
const line = (step: number): StepLine => ({
  event: 'step',
  step,
  loss: 1,
  gradient_norm: 1,
  learning_rate: 1,
  seconds: step,
});

test('a history that lost its end goes on from its last whole line', () => {
  const history = new History(scratch(), 0);
  for (const step of [1, 2]) history.append(line(step));
  const { bytes } = history;
  truncateSync(scratch('history.jsonl'), bytes - 5);
  const resumed = new History(scratch(), bytes);
  resumed.append(line(3));
  expect(resumed.stepSeconds()).toEqual([1, 3]);
});
