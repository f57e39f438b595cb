// PyTorch's side, in a process of its own. See scripts/bench/peer_gpu.py.
import { execFile, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import type { PeerMode } from './cases.ts';

export type PeerFigures = Partial<Record<PeerMode, { milliseconds?: number; peak_bytes?: number; error?: string }>>;

export async function askPython(python: string, code: string): Promise<string> {
  return (await promisify(execFile)(python, ['-c', code])).stdout.trim();
}

/** Resolves once the peer has compiled, to a function that has it take its timings. */
export async function preparePeer(python: string, job: string, modes: string[]): Promise<() => Promise<PeerFigures>> {
  const child = spawn(python, ['-m', 'scripts.bench.peer_gpu', job, ...modes], { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const { done: hasFailed } = await lines.next();
  return async () => {
    if (hasFailed) return {};
    child.stdin.end('\n');
    return JSON.parse((await lines.next()).value ?? '{}');
  };
}
