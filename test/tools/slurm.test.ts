import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { contentOf, EXCERPTS, fail, jsonIn, scratchFolder, set, stepsLogged, succeed } from '../support/cli.ts';

const scratch = scratchFolder();
const env = { SLURM_CONF: scratch('cluster', 'slurm.conf') };
const slurm = (program, ...args) =>
  spawnSync(program, args, { env: { ...process.env, ...env }, encoding: 'utf8' }).stdout.trim();
const eventually = (reached) => vi.waitUntil(reached, { timeout: 150_000, interval: 100 });
const queueEmpties = () => eventually(() => slurm('squeue', '--noheader') === '');
let cluster: ChildProcess;

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return String(port);
}

function sweepArguments(name, content) {
  writeFileSync(scratch(`${name}.yaml`), stringify(content));
  return ['sweep', '--config', scratch(`${name}.yaml`), '--out', scratch(name), '--launcher', 'slurm'];
}

beforeAll(async () => {
  mkdirSync(scratch('cluster'));
  cluster = spawn('scripts/one-node-slurm.sh', [scratch('cluster'), await freePort(), await freePort()], {
    stdio: 'ignore',
  });
  await eventually(() => readdirSync(scratch('cluster')).includes('slurmd.pid'));
  await eventually(() => slurm('sinfo', '--noheader', '--format=%t') === 'idle');
});

afterAll(async () => {
  cluster.kill();
  await once(cluster, 'exit');
});

test('fusions wait for their adapters, and a finished sweep is not submitted again', async () => {
  const name = "a user's $HOME sweep";
  const grid = { heads: ['single', 'multi'] };
  const args = sweepArguments(name, { base: EXCERPTS, set: { 'data.categories': ['sectors', 'pillars_1d'] }, grid });
  await succeed('humset', args, env);
  expect(slurm('squeue', '--noheader', '--format=%E')).toMatch(/afterok:\d+_0/);
  expect(slurm('squeue', '--noheader', '--format=%c %m')).toMatch(/^2 4000M$/m);
  expect(await fail('humset', args, 2, env)).toContain('Slurm still has jobs');
  await queueEmpties();

  for (const heads of grid.heads) {
    expect(jsonIn(scratch(name, `heads=${heads}`), 'metrics.json')).toMatchObject({ status: 'finished', model: heads });
    expect(contentOf(scratch(name, `heads=${heads}`, 'adapters'))).toEqual(
      contentOf(scratch(name, 'adapters-of-heads=single', 'adapters')),
    );
  }
  const { stdout, stderr } = await succeed('humset', args, env);
  expect(stderr).not.toContain('is job');
  expect(stdout.match(/macro F1/g)).toHaveLength(3);
});

test('a job near its time limit is requeued, and ends with the weights of an unbroken run', async () => {
  const settings = { 'training.steps': 150, 'evaluation.every': 150, 'evaluation.episodes': 20 };
  const args = sweepArguments('requeued', { base: 'tiny', set: settings, grid: { seed: [42] } });
  const [, id] = /is job (\d+_0)/.exec((await succeed('raps', args, env)).stderr);
  const run = scratch('requeued', 'seed=42');
  await eventually(() => stepsLogged(run) > 0);
  slurm('scancel', '--batch', '--signal=USR2', id);
  await succeed('raps', ['train', '--config', 'tiny', '--out', scratch('unbroken'), ...set(settings)]);
  await eventually(() => /Restarts=1/.test(slurm('scontrol', 'show', 'job', id)));
  await queueEmpties();

  const log = readFileSync(scratch('requeued', 'slurm', `${id}.log`), 'utf8');
  expect(log).toMatch(/time limit is near.*Stopped and saved.*REQUEUE.*resuming at step [1-9]/s);
  expect(contentOf(join(run, 'best'))).toEqual(contentOf(scratch('unbroken', 'best')));
});

test("sbatch's refusal is passed on", async () => {
  const args = sweepArguments('refused', { base: 'tiny', grid: { seed: [1] } });
  expect(await fail('raps', [...args, '--sbatch=--partition=none'], 1, env)).toMatch(
    /sbatch failed.*invalid partition/s,
  );
});
