// Times the product and PyTorch in turns, each in its own process, so that drift in the machine's speed hits both.
import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { median, range } from '../../src/collections.ts';
import { ExplainedError } from '../../src/errors.ts';
import { writeJson } from '../../src/files.ts';
import type { Case, Job, Padding, Timing } from './job.ts';

export interface Contestants {
  /** The commands that start each side, given the job's file. */
  product(jobFile: string, job: Job): string[];
  peer(jobFile: string, padding: Padding): string[];
}

export interface Heat {
  padding: Padding;
  /** Median seconds and peak memory. */
  product: Timing;
  peer: Timing;
  /** The median of the ratios on each batch. */
  ratio: number;
}

class Worker {
  private readonly child: ChildProcessByStdio<Writable, Readable, null>;
  private readonly lines: AsyncIterator<string>;
  private readonly command: string[];

  private constructor(command: string[]) {
    this.command = command;
    this.child = spawn(command[0], command.slice(1), { stdio: ['pipe', 'pipe', 'inherit'] });
    this.lines = createInterface(this.child.stdout)[Symbol.asyncIterator]();
  }

  static async warmedUp(command: string[]): Promise<Worker> {
    const worker = new Worker(command);
    await worker.reply();
    await worker.time(0);
    return worker;
  }

  async time(batch: number): Promise<Timing> {
    this.child.stdin.write(`${batch}\n`);
    return JSON.parse(await this.reply());
  }

  private async reply(): Promise<string> {
    const { done, value } = await this.lines.next();
    if (done) throw new ExplainedError(`${this.command.join(' ')} stopped early.`);
    return value;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.child.stdin.end();
    if (this.child.exitCode === null && this.child.signalCode === null) await once(this.child, 'exit');
  }
}

/** One peer runs at a time: together they would not fit in memory. */
export async function race(row: Case, contestants: Contestants, scratch: string): Promise<Heat[]> {
  const job = await row.job();
  const jobFile = join(scratch, 'job.json');
  writeJson(jobFile, job);
  const batches = range(job.batches.length).slice(1);
  // The peer does a sample of an evaluation's episodes, and all the steps of a run, where we give their mean.
  const { length } = job.batches[1] as object[];
  const peerScale = job.evaluation || job.command ? (job.evaluation?.plan.episodes ?? 1) / length : 1;
  await using product = await Worker.warmedUp(contestants.product(jobFile, job));
  // Work that takes minutes has a single batch, which the product does once.
  const only = batches.length === 1 ? await product.time(1) : undefined;

  const heats: Heat[] = [];
  for (const padding of Object.keys(row.targets) as Padding[]) {
    await using peer = await Worker.warmedUp(contestants.peer(jobFile, padding));
    const pairs: [Timing, Timing][] = [];
    for (const batch of batches) {
      const ours = only ?? (await product.time(batch));
      const theirs = await peer.time(batch);
      pairs.push([ours, { ...theirs, seconds: theirs.seconds * peerScale }]);
    }
    heats.push({
      padding,
      product: typical(pairs.map(([ours]) => ours)),
      peer: typical(pairs.map(([, theirs]) => theirs)),
      ratio: median(pairs.map(([ours, theirs]) => theirs.seconds / ours.seconds)),
    });
  }
  return heats;
}

function typical(timings: Timing[]): Timing {
  return {
    seconds: median(timings.map(({ seconds }) => seconds)),
    peak_bytes: Math.max(...timings.map(({ peak_bytes }) => peak_bytes)),
  };
}

export const TABLE_HEAD =
  '| Work | PyTorch padding | Ours, s | PyTorch, s | Ratio | Target | Ours, GB | PyTorch, GB |\n|---|---|--:|--:|--:|--:|--:|--:|';

export function tableRow({ name, targets }: Case, { padding, product, peer, ratio }: Heat): string {
  const rounded = (value: number): number => Number(value.toPrecision(3));
  const target = `${targets[padding]}${ratio < (targets[padding] ?? 0) ? ', missed' : ''}`;
  const gigabytes = [product, peer].map(({ peak_bytes }) => (peak_bytes / 1e9).toFixed(1));
  return `| ${[name, padding, ...[product.seconds, peer.seconds, ratio].map(rounded), target, ...gigabytes].join(' | ')} |`;
}
