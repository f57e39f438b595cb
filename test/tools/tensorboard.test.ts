import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { historyOf, scratchFolder, set, start, stepsLogged, stopWhen, succeed } from '../support/cli.ts';

const scratch = scratchFolder();

test('TensorBoard reads each figure of the history once, also where steps were taken twice', async () => {
  const run = scratch('run');
  const settings = { 'training.steps': 40, 'evaluation.every': 20, 'evaluation.episodes': 10 };
  const args = ['train', '--config', 'tiny', '--out', run, ...set(settings)];
  await stopWhen(start('raps', args), 'SIGKILL', () => stepsLogged(run) >= 25);
  await succeed('raps', args);
  const events = join(run, 'tensorboard');
  expect(readdirSync(events)).toHaveLength(2);

  const read = execFileSync(process.env.PYTHON ?? 'python3', ['scripts/tensorboard_scalars.py', events]);
  const scalars = JSON.parse(String(read));
  const logged = (event, figure) =>
    historyOf(run).flatMap((line) => (line.event === event ? [[line.step, Math.fround(line[figure])]] : []));
  expect(scalars['train/loss']).toHaveLength(40);
  expect(scalars['train/loss']).toEqual(logged('step', 'loss'));
  expect(scalars['validation/accuracy']).toEqual(logged('evaluation', 'accuracy'));
});
