import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { mean } from '../../src/collections.ts';
import { example, fail, jsonIn, scratchFolder, succeed } from '../support/cli.ts';
import { experimentWithMarkup, LABEL } from '../support/marked-up.ts';

const scratch = scratchFolder();
const reported = (folder, file) => readFileSync(join(folder, 'report', file), 'utf8');
const records = (folder, file) => parse(reported(folder, file), { bom: true, columns: true });

describe('the report of a RAPS sweep', () => {
  const sweep = scratch('sweep');
  const accuracy = (method, split) =>
    mean([1, 2].map((seed) => jsonIn(sweep, `method=${method},seed=${seed}`, 'metrics.json').results[split].accuracy));

  beforeAll(async () => {
    const set = {
      'training.steps': 4,
      'evaluation.episodes': 20,
      'evaluation.sentences': 5,
      'data.test': example('relations', 'train.json'),
    };
    const method = { raps: {}, proto: { 'model.prototype': 'mean', 'model.fusion': 'none' } };
    writeFileSync(scratch('sweep.yaml'), stringify({ base: 'tiny', set, grid: { method, seed: [1, 2] } }));
    await succeed('raps', ['sweep', '--config', scratch('sweep.yaml'), '--out', sweep]);
  });

  test.each(['validation', 'test'])(
    'gives the mean of the runs on %s, and the difference from the control',
    async (split) => {
      const { stdout } = await succeed('raps', ['report', sweep, '--control', 'proto']);
      expect(stdout).toContain((100 * accuracy('raps', split)).toFixed(2));
      expect(stdout).not.toContain('published');
      const [difference] = records(sweep, `differences-${split}.csv`);
      expect(difference).toMatchObject({ variant: 'raps', column: '5-way 2-shot', seeds: '2' });
      expect(Number(difference.mean)).toBeCloseTo(accuracy('raps', split) - accuracy('proto', split), 10);
    },
  );

  test('draws at most evaluation.sentences of a relation for both models, and both weights', () => {
    expect(jsonIn(sweep, 'method=raps,seed=1', 'queries.json').map(({ vectors }) => vectors.length)).toEqual([
      5, 5, 5, 5, 5,
    ]);
    expect(reported(sweep, 'queries.svg')).toMatch(/>proto<.*>raps</s);
    expect(reported(sweep, 'fusion-weights.svg')).toMatch(/raps: w₁.*raps: w₂/s);
  });

  test('leaves out an unfinished member, and says so', async () => {
    rmSync(join(sweep, 'method=proto,seed=2'), { recursive: true });
    const { stdout, stderr } = await succeed('raps', ['report', sweep]);
    expect(stderr).toContain('1 of 4 members have not finished');
    expect(stdout).toContain('(1 of 2 seeds)');
  });

  test('explains a wrong control, program or folder', async () => {
    expect(await fail('raps', ['report', sweep, '--control', 'prot'])).toContain('The names are: raps, proto');
    expect(await fail('humset', ['report', sweep])).toContain('Use the raps program');
    expect(await fail('raps', ['report', scratch('nothing')])).toContain('is not a run folder');
    mkdirSync(scratch('mine'));
    writeFileSync(scratch('mine', 'loss.svg'), 'mine');
    expect(await fail('raps', ['report', sweep, '--out', scratch('mine')])).toContain('is not empty');
  });
});

describe('the report of a HumSet experiment, moved away from its data', () => {
  const run = scratch('moved');

  beforeAll(async () => {
    renameSync(await experimentWithMarkup(scratch), run);
    for (const split of ['train', 'validation', 'test']) rmSync(scratch(`${split}.jsonl`));
    await succeed('humset', ['report', run]);
  });

  test.each([
    ['macro_f1', 'scores-test.csv'],
    ['macro_precision', 'scores-test-precision.csv'],
  ])("has the run's own %s", (measure, file) => {
    const { models } = jsonIn(run, 'metrics.json');
    const scores = records(run, file);
    expect(scores).toHaveLength(6);
    for (const { variant, column, mean: shown } of scores) {
      const own = (category) => models[variant].results.test[category][measure];
      expect(Number(shown)).toBeCloseTo(
        column === 'mean of all' ? mean(['sectors', 'pillars_1d'].map(own)) : own(column),
        10,
      );
    }
  });

  test('keeps markup as text in every format', () => {
    expect(records(run, 'labels-multi.csv').map(({ label }) => label)).toContain(`'${LABEL}`);
    expect(reported(run, 'labels-multi.md')).toContain(String.raw`=\<b\>Food\</b\> \| \$5 \& 10%\_\*`);
    expect(reported(run, 'labels-multi.tex')).toContain(String.raw`\textbar{} \$5 \& 10\%\_*`);
    expect(reported(run, 'report.html')).not.toMatch(/<script|<b>/);
  });
});
