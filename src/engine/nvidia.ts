// What nvidia-smi says of this machine's cards.
import { spawnSync } from 'node:child_process';

/** One call can take a second where the driver is not kept loaded. */
const answers = new Map<string, string>();

function askNvidiaSmi(...args: string[]): string {
  return answers.getOrInsertComputed(args.join(), () => {
    const { status, stdout } = spawnSync('nvidia-smi', args, { encoding: 'utf8', timeout: 30_000 });
    return status === 0 ? stdout : '';
  });
}

export function hasNvidiaGpu(): boolean {
  return nvidiaGpus().length > 0;
}

/** The cards' UUIDs, which CUDA_VISIBLE_DEVICES takes. Their numbers can differ between nvidia-smi and CUDA. */
export function nvidiaGpus(): string[] {
  const cards = [...askNvidiaSmi('--list-gpus').matchAll(/^GPU (\d+)(?:.*UUID: ([\w-]+))?/gm)];
  return cards.map(([, index, uuid]) => uuid ?? index);
}

/** The driver's major version, and the compute capability of the oldest card. */
export function describeNvidiaGpu(): { driver: number; capability: number } | undefined {
  const answer = askNvidiaSmi('--query-gpu=driver_version,compute_cap', '--format=csv,noheader');
  const cards = [...answer.matchAll(/^(\d+)[.\d]*, ([.\d]+)/gm)];
  if (cards.length === 0) return undefined;
  return { driver: Number(cards[0][1]), capability: Math.min(...cards.map(([, , capability]) => Number(capability))) };
}
