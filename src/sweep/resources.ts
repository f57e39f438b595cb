// Unless it is asked for more, Slurm gives a job one CPU and the cluster's default memory.
import { parseArgs } from 'node:util';
import type { DeviceName } from '../engine/device-choice.ts';

const CPUS = 8;
const CPUS_BESIDE_GPU = 4;
/** Three times what the largest packaged config needs. */
const MEMORY_MEGABYTES = 16_384;

/** The ways to ask for each resource, as options and as variables. sbatch refuses some of them together. */
const REQUESTS = {
  cpus: { options: ['cpus-per-task', 'cpus-per-gpu'], variables: ['SBATCH_CPUS_PER_GPU'] },
  memory: {
    options: ['mem', 'mem-per-cpu', 'mem-per-gpu'],
    variables: ['SBATCH_MEM_PER_NODE', 'SBATCH_MEM_PER_CPU', 'SBATCH_MEM_PER_GPU'],
  },
  gpus: {
    options: ['gpus', 'gres', 'gpus-per-node', 'gpus-per-task'],
    variables: ['SBATCH_GPUS', 'SBATCH_GRES', 'SBATCH_GPUS_PER_NODE', 'SBATCH_GPUS_PER_TASK'],
  },
};

const SHORT_OPTIONS = {
  'cpus-per-task': { type: 'string', short: 'c' },
  gpus: { type: 'string', short: 'G' },
  partition: { type: 'string', short: 'p' },
} as const;

/** Makes sinfo print a line for each kind of node: its partition (`*` marks the default), CPUs and megabytes. */
export const SINFO_OPTIONS: string[] = ['--noheader', '--exact', '--format=%P %c %m'];

/** The sbatch options for whatever the user has not asked for, cut down to what the partition's nodes have. */
export function chooseResources(device: DeviceName, sbatch: string[], sinfo: string): string[] {
  const { values } = parseArgs({ args: sbatch, options: SHORT_OPTIONS, strict: false });
  const isOpen = ({ options, variables }: { options: string[]; variables: string[] }): boolean =>
    !options.some((name) => name in values) && !variables.some((name) => process.env[name]);

  const partitions = (values.partition ?? process.env.SBATCH_PARTITION)?.toString().split(',');
  const nodes = sinfo
    .split('\n')
    .map((line) => line.split(' '))
    .filter(([name]) => (partitions ? partitions.includes(name.replace(/\*$/, '')) : name.endsWith('*')));
  const cpus = Math.min(device === 'cuda' ? CPUS_BESIDE_GPU : CPUS, ...nodes.map(([, count]) => Number(count)));
  const memory = Math.min(MEMORY_MEGABYTES, ...nodes.map(([, , megabytes]) => Number(megabytes)));
  return [
    ...(isOpen(REQUESTS.cpus) ? [`--cpus-per-task=${cpus}`] : []),
    ...(isOpen(REQUESTS.memory) ? [`--mem=${memory}M`] : []),
    ...(device === 'cuda' && isOpen(REQUESTS.gpus) ? ['--gpus=1'] : []),
  ];
}
