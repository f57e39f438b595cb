import { once } from 'node:events';
import { relative, resolve } from 'node:path';
import type { TaskName } from '../config/packaged.ts';
import { packageRoot } from '../paths.ts';
import { notice } from '../progress.ts';

/** Writes results, and waits if whoever reads them is slower. */
export async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, 'drain');
}

export function print(line: string): Promise<void> {
  return write(`${line}\n`);
}

export function printJson(value: unknown): Promise<void> {
  return print(JSON.stringify(value, null, 2));
}

/** A path as it can be pasted into a shell. */
export function shellPath(path: string): string {
  const nearby = relative('.', path) || '.';
  const shown = nearby.startsWith('..') ? resolve(path) : nearby;
  return /^[\w./-]+$/.test(shown) ? shown : `'${shown.replaceAll("'", "'\\''")}'`;
}

/** Prints commands to try next. In a checkout the programs are not on the PATH. */
export function suggest(program: TaskName, commands: string[]): void {
  const prefix = resolve('.') === resolve(packageRoot) ? `npx ${program}` : program;
  notice(['', 'Next:', ...commands.map((command) => `  ${prefix} ${command}`)].join('\n'));
}
