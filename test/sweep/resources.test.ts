import { expect, onTestFinished, test, vi } from 'vitest';
import { chooseResources } from '../../src/sweep/resources.ts';

const SINFO = ['main* 64 256000', 'small 2 8000', 'small 4 16000', 'gpu 32 500000'].join('\n');

test.each([
  ['auto', [], '--cpus-per-task=8 --mem=16384M'],
  ['cuda', ['--partition=gpu', '--mem-bind=local'], '--cpus-per-task=4 --mem=16384M --gpus=1'],
  ['cpu', ['-psmall'], '--cpus-per-task=2 --mem=8000M'],
  ['cpu', ['--partition', 'gpu,small'], '--cpus-per-task=2 --mem=8000M'],
  ['cpu', ['-c32'], '--mem=16384M'],
  ['cuda', ['--cpus-per-gpu=2', '--mem-per-cpu=4G', '--gres=gpu:a100:1'], ''],
] as const)('on %s with %j, a member asks for "%s"', (device, sbatch, expected) => {
  expect(chooseResources(device, [...sbatch], SINFO).join(' ')).toBe(expected);
});

test("sbatch's variables count as the user's requests", () => {
  vi.stubEnv('SBATCH_MEM_PER_CPU', '2G');
  vi.stubEnv('SBATCH_PARTITION', 'small');
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(chooseResources('cpu', [], SINFO)).toEqual(['--cpus-per-task=2']);
});
