import { execFileSync, spawnSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { median } from '../../src/collections.ts';
import { messageOf } from '../../src/errors.ts';
import { writeJson } from '../../src/files.ts';
import { packageRoot } from '../../src/paths.ts';
import type { Case, Job, Timing } from '../bench/job.ts';
import { type Contestants, race, TABLE_HEAD, tableRow } from '../bench/race.ts';

const PEER_PROBE = `
import torch, scripts.bench.peer
print(torch.__version__, *(["cuda", torch.cuda.get_device_name()] if torch.cuda.is_available() else ["cpu"]))`;

/** Prints a table of step times, beside PyTorch's if it runs here, and tells if every case ran. */
export async function timeSteps(cases: Case[], device: string, python: string): Promise<boolean> {
  process.env.PYTHONPATH = join(packageRoot, 'python');
  const contestants: Contestants = {
    product: (job) => [process.execPath, join(import.meta.dirname, 'product.js'), job, device],
    peer: (job, padding) => [python, '-m', 'scripts.bench.peer', job, '--padding', padding],
  };
  const peerDevice = findPeer(python);
  console.log(`\n${peerDevice ? TABLE_HEAD : '| Work | Ours, s |\n|---|--:|'}`);

  let allRan = true;
  for (const each of cases) {
    const encoder = join(packageRoot, each.job.encoder);
    const job = { ...each.job, encoder, device: peerDevice ?? 'cpu', threads: availableParallelism() };
    try {
      if (!peerDevice) console.log(`| ${each.name} | ${secondsAlone(job, contestants).toPrecision(3)} |`);
      else for (const heat of await race({ ...each, job }, contestants, packageRoot)) console.log(tableRow(each, heat));
    } catch (error) {
      console.log(`| ${each.name} | FAILED: ${messageOf(error).split('\n')[0]} |`);
      allRan = false;
    }
  }
  if (peerDevice === 'cuda') console.log("\nOur memory is the host's, and PyTorch's is the card's.");
  return allRan;
}

/** Says where PyTorch runs, or why it does not. */
function findPeer(python: string): Job['device'] | undefined {
  const { status, error, stdout, stderr } = spawnSync(python, ['-c', PEER_PROBE], { encoding: 'utf8' });
  if (status !== 0) {
    console.log(`\nPyTorch is skipped: ${error?.message ?? stderr.trim().split('\n').at(-1)}`);
    return undefined;
  }
  const [version, device, ...card] = stdout.trim().split(' ');
  console.log(`\nPyTorch ${version} runs on ${card.join(' ') || 'the CPU, since it finds no CUDA device'}.`);
  return device as Job['device'];
}

function secondsAlone(job: Job, { product }: Contestants): number {
  const jobFile = join(packageRoot, 'job.json');
  writeJson(jobFile, job);
  const [program, ...args] = product(jobFile);
  const output = execFileSync(program, args, { input: [...job.batches.keys()].join('\n'), encoding: 'utf8' });
  const [_ready, _warmUp, ...timings] = output.trim().split('\n');
  return median(timings.map((line) => (JSON.parse(line) as Timing).seconds));
}
