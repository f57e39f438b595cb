import { type ChildProcess, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { afterAll, expect } from 'vitest';
import type { TaskName } from '../../src/config/packaged.ts';
import { packageRoot } from '../../src/paths.ts';

export interface Outcome {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcess;
  ended: Promise<Outcome>;
}

export const example = (...parts: string[]): string => join(packageRoot, 'examples', ...parts);

/** A config for `humset`. */
export const EXCERPTS = join(import.meta.dirname, 'excerpts.yaml');

/** Gives paths in a folder that is removed after the tests. */
export function scratchFolder(): (...parts: string[]) => string {
  const folder = mkdtempSync(join(tmpdir(), 'cli-'));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return (...parts) => join(folder, ...parts);
}

/** A `--set` for each key. */
export function set(settings: Record<string, unknown>): string[] {
  const written = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  return Object.entries(settings).flatMap(([key, value]) => ['--set', `${key}=${written(value)}`]);
}

/** `wrapper` is a command that runs the program, such as one that sets a limit. */
export function start(program: TaskName, args: string[], env: NodeJS.ProcessEnv = {}, wrapper: string[] = []): Running {
  const [command, ...rest] = [...wrapper, process.execPath, join(packageRoot, 'bin', `${program}.js`), ...args];
  const child = spawn(command, rest, {
    // Exact resuming is promised on the CPU only.
    env: { ...process.env, CUDA_VISIBLE_DEVICES: '-1', HF_HUB_OFFLINE: '1', ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const ended = Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]);
  return { child, ended: ended.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })) };
}

export async function succeed(program: TaskName, args: string[], env?: NodeJS.ProcessEnv): Promise<Outcome> {
  const outcome = await start(program, args, env).ended;
  expect(outcome.code, outcome.stderr).toBe(0);
  return outcome;
}

/** Expects a failure with no results and no stack trace, and gives its message. */
export async function fail(program: TaskName, args: string[], code = 2, env?: NodeJS.ProcessEnv): Promise<string> {
  const { stderr, ...outcome } = await start(program, args, env).ended;
  expect(outcome, stderr).toEqual({ code, stdout: '' });
  expect(stderr).not.toMatch(/^\s+at /m);
  return stderr;
}

/** Waits for a running command to reach some point. */
export async function until({ child, ended }: Running, reached: () => boolean): Promise<void> {
  while (!reached()) {
    if (child.exitCode !== null) throw new Error(`The command ended too soon: ${(await ended).stderr}`);
    await setTimeout(2);
  }
}

export async function stopWhen(running: Running, signal: NodeJS.Signals, reached: () => boolean): Promise<Outcome> {
  await until(running, reached);
  running.child.kill(signal);
  return running.ended;
}

export const jsonIn = (...parts: string[]) => JSON.parse(readFileSync(join(...parts), 'utf8'));

/** Leaves out a last line that is still being written. */
export const jsonLines = (lines: string) =>
  lines
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** A run's history without its timings. */
export function historyOf(run: string): Record<string, number | string>[] {
  const path = join(run, 'history.jsonl');
  return existsSync(path) ? jsonLines(readFileSync(path, 'utf8')).map(({ seconds, ...line }) => line) : [];
}

export function stepsLogged(run: string): number {
  return historyOf(run).filter(({ event }) => event === 'step').length;
}

/** The hash of every file below a folder. */
export function contentOf(folder: string): Record<string, string> {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  const files = names.filter((name) => statSync(join(folder, name)).isFile());
  const hashOf = (name: string): string =>
    createHash('sha256')
      .update(readFileSync(join(folder, name)))
      .digest('hex');
  return Object.fromEntries(files.map((name) => [name, hashOf(name)]));
}

export function expectSameTraining(run: string, unbroken: string): void {
  expect(contentOf(join(run, 'best'))).toEqual(contentOf(join(unbroken, 'best')));
  expect(historyOf(run)).toEqual(historyOf(unbroken));
  expect(readdirSync(run).sort()).toEqual(readdirSync(unbroken).sort());
}
