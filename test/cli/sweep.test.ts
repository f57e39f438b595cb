import { chmodSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { loadSweep } from '../../src/config/grid.ts';
import { packagedSweeps } from '../../src/config/packaged.ts';
import { planJobs } from '../../src/sweep/members.ts';
import {
  contentOf,
  EXCERPTS,
  expectSameTraining,
  fail,
  jsonIn,
  scratchFolder,
  set,
  start,
  stepsLogged,
  stopWhen,
  succeed,
} from '../support/cli.ts';

const scratch = scratchFolder();
const SHORT = { 'training.steps': 4, 'evaluation.episodes': 10 };

function sweepFile(name, content) {
  writeFileSync(scratch(`${name}.yaml`), stringify(content));
  return scratch(`${name}.yaml`);
}

describe('a sweep file', () => {
  const packaged = ['raps', 'humset'].flatMap((task) => [...packagedSweeps(task).keys()].map((name) => [task, name]));

  test.each(packaged)('%s %s has members that all differ', (task, name) => {
    const members = loadSweep(task, name);
    expect(members.length).toBeGreaterThan(1);
    expect(new Set(members.map(({ config, heads }) => JSON.stringify([config, heads]))).size).toBe(members.length);
  });

  test('lays set, --set and the grid over its base, with paths beside the file', () => {
    const grid = { seed: [1, 2], size: { small: { 'data.train': 'a.json' }, plain: null } };
    const file = sweepFile('layers', { base: 'tiny', set: { 'episodes.ways': 3, 'episodes.shots': 3 }, grid });
    const members = loadSweep('raps', file, ['episodes.shots=1', 'seed=9']);
    expect(members.map(({ name }) => name)).toEqual([
      'seed=1,size=small',
      'seed=1,size=plain',
      'seed=2,size=small',
      'seed=2,size=plain',
    ]);
    expect(members[2].config).toMatchObject({
      seed: 2,
      episodes: { ways: 3, shots: 1 },
      data: { train: scratch('a.json') },
    });
  });

  test.each([
    [{ 'model.fusoin': ['uas'] }, /line 3: model\.fusoin: unknown key\. Did you mean "fusion"/],
    [{ seed: 1 }, /grid\.seed: give a list/],
    [{ seed: [1, 1] }, /would share a folder/],
    [{}, /give a key and its values/],
    [Object.fromEntries([...'abcdefghijkl'].map((key) => [key, [1, 2]])), /4096 members/],
  ])('is refused with the cause: %j', (grid, message) => {
    expect(() => loadSweep('raps', sweepFile('bad', { base: 'tiny', grid }))).toThrow(message);
  });

  test("a variant's name cannot leave the sweep's folder", () => {
    const file = sweepFile('names', { base: 'tiny', grid: { '../a': { '../../b': {} } } });
    expect(loadSweep('raps', file)[0].name).toBe('..-a=..-..-b');
  });

  test("the comparison's fusions use its adapters, which come first", () => {
    const members = loadSweep('humset', 'comparison');
    const jobs = planJobs(members);
    expect(jobs).toHaveLength(members.length);
    const fusions = jobs.filter(({ heads }) => heads);
    expect(fusions).toHaveLength(12);
    for (const job of fusions) {
      expect(job.adapters.coordinates).toEqual({ ...job.coordinates, model: 'adapter' });
      expect(jobs.indexOf(job.adapters)).toBeLessThan(jobs.indexOf(job));
    }
  });
});

describe('sweep', () => {
  test('--dry-run lists the members and writes nothing', async () => {
    const { stdout } = await succeed('raps', ['sweep', '--config', 'table4', '--out', scratch('dry'), '--dry-run']);
    expect(stdout.trim().split('\n')).toHaveLength(48);
    expect(stdout).toMatch(/^model\.fusion=cam,episodes\.ways=10,episodes\.shots=5,seed=3 +new$/m);
    expect(existsSync(scratch('dry'))).toBe(false);
  });

  test('goes on past a failure, does not redo what finished, and notices a changed config', async () => {
    const file = sweepFile('failing', { base: 'tiny', set: SHORT, grid: { 'episodes.ways': [500, 2] } });
    const args = ['sweep', '--config', file, '--out', scratch('failing')];
    const first = await start('raps', args).ended;
    expect(first.code).toBe(1);
    expect(first.stderr).toMatch(/\[episodes\.ways=500\] FAILED.*\[episodes\.ways=2\].*1 of 2 members failed/s);
    expect(first.stdout).toMatch(/ways=500 +failed\n.*ways=2 +validation, 2-way/);

    const before = contentOf(scratch('failing', 'episodes.ways=2'));
    expect((await start('raps', args).ended).stdout).toBe(first.stdout);
    const changed = await start('raps', [...args, ...set({ 'training.steps': 5 })]).ended;
    expect(changed.stderr).toMatch(/training\.steps is 4 there and 5 here.*2 of 2 members failed/s);
    expect(contentOf(scratch('failing', 'episodes.ways=2'))).toEqual(before);
  });

  test('Ctrl-C stops it, and it resumes to the weights of a run by itself', async () => {
    const settings = { ...SHORT, 'training.steps': 40 };
    const file = sweepFile('stopped', { base: 'tiny', set: settings, grid: { seed: [1, 2] } });
    const args = ['sweep', '--config', file, '--out', scratch('stopped')];
    const member = scratch('stopped', 'seed=1');
    const stopped = await stopWhen(start('raps', args), 'SIGINT', () => stepsLogged(member) >= 2);
    expect(stopped.code).toBe(1);
    expect(jsonIn(member, 'metrics.json').status).toBe('interrupted');
    expect(existsSync(scratch('stopped', 'seed=2'))).toBe(false);

    await succeed('raps', args);
    await succeed('raps', ['train', '--config', 'tiny', ...set({ ...settings, seed: 1 }), '--out', scratch('alone')]);
    expectSameTraining(member, scratch('alone'));
  });

  test('a member saves and stops when its sweep is killed', async () => {
    const file = sweepFile('killed', { base: 'tiny', set: { ...SHORT, 'training.steps': 5000 }, grid: { seed: [1] } });
    const member = scratch('killed', 'seed=1');
    const sweep = start('raps', ['sweep', '--config', file, '--out', scratch('killed')]);
    await stopWhen(sweep, 'SIGKILL', () => stepsLogged(member) >= 2);
    await vi.waitUntil(() => jsonIn(member, 'metrics.json').status === 'interrupted', { timeout: 60_000 });
    expect(existsSync(join(member, 'last'))).toBe(true);
  });

  test('trains adapters once for the fusions that need them', async () => {
    const grid = { heads: ['single', 'multi'] };
    const file = sweepFile('fusions', { base: EXCERPTS, set: { 'data.categories': ['sectors', 'pillars_1d'] }, grid });
    const args = ['sweep', '--config', file, '--out', scratch('fusions'), '--jobs', '2', '--json'];
    const { stdout, stderr } = await succeed('humset', args);
    expect(stderr.match(/adapters\/sectors, step 0/g)).toHaveLength(1);
    expect(JSON.parse(stdout).map(({ name, metrics }) => [name, Object.keys(metrics.models)])).toEqual([
      ['adapters-of-heads=single', ['adapters']],
      ['heads=single', ['adapters', 'single']],
      ['heads=multi', ['adapters', 'multi']],
    ]);
  });

  test('--jobs gives each process a card', async () => {
    mkdirSync(scratch('bin'));
    const cards = 'GPU 0: Card (UUID: GPU-aa)\nGPU 1: Card (UUID: GPU-bb)';
    writeFileSync(scratch('bin', 'nvidia-smi'), `#!/bin/sh\necho "${cards}"\n`);
    chmodSync(scratch('bin', 'nvidia-smi'), 0o755);
    writeFileSync(scratch('tell.cjs'), 'console.error("card", process.env.CUDA_VISIBLE_DEVICES);');
    const env = {
      PATH: `${scratch('bin')}:${process.env.PATH}`,
      CUDA_VISIBLE_DEVICES: undefined,
      NODE_OPTIONS: `--require ${scratch('tell.cjs')}`,
    };
    const file = sweepFile('cards', { base: 'tiny', set: { ...SHORT, 'training.steps': 0 }, grid: { seed: [1, 2] } });
    const args = ['sweep', '--config', file, '--out', scratch('cards'), '--jobs', '2', '--device', 'wasm'];
    const { stderr } = await succeed('raps', args, env);
    expect(stderr).toContain('[seed=1] card GPU-aa');
    expect(stderr).toContain('[seed=2] card GPU-bb');
  });

  test('refuses a folder that holds something else', async () => {
    mkdirSync(scratch('foreign'));
    writeFileSync(join(scratch('foreign'), 'notes.txt'), '');
    expect(await fail('raps', ['sweep', '--config', 'table4', '--out', scratch('foreign')])).toMatch(/not a sweep's/);
  });
});
