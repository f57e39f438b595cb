import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ExplainedError } from '../../errors.ts';

/** An installation in progress. `folder` becomes the result, and `scratch` is thrown away. */
export interface Workshop {
  folder: string;
  scratch: string;
  log: string;
}

/** A program that an installation runs. */
export interface Tool {
  name: string;
  /** A command that succeeds if the tool is there. */
  check: string[];
  /** How to get it. */
  hint: string;
}

/** A failure that may pass by itself, unlike one to compile or to load. */
export class DownloadError extends ExplainedError {}

export const PYTHON = 'python3';
export const COMPILER = 'c++';

const systemPackageHint = (debianPackage: string): string =>
  process.platform === 'darwin' ? 'xcode-select --install' : `on Debian or Ubuntu, apt install ${debianPackage}`;

export const TOOLS = {
  pip: { name: 'Python 3 with pip', check: [PYTHON, '-m', 'pip', '--version'], hint: systemPackageHint('python3-pip') },
  npm: { name: 'npm', check: ['npm', '--version'], hint: 'it comes with Node.js' },
  compiler: { name: 'a C++ compiler', check: [COMPILER, '--version'], hint: systemPackageHint('g++') },
} satisfies Record<string, Tool>;

export function requireTools(user: string, tools: Tool[]): void {
  const missing = tools.filter(({ check: [program, ...args] }) => spawnSync(program, args).status !== 0);
  if (missing.length === 0) return;
  const list = new Intl.ListFormat('en').format(missing.map(({ name, hint }) => `${name} (${hint})`));
  throw new ExplainedError(`Setting up ${user} needs ${list}. Install what is missing, then run \`raps setup\`.`);
}

/** Each attempt gets new names, since the children of a killed one may still be writing. */
export async function openWorkshop(staging: string, log: string): Promise<Workshop> {
  await mkdir(staging, { recursive: true });
  const scratch = await mkdtemp(join(staging, 'attempt-'));
  const folder = join(scratch, 'build');
  await mkdir(folder);
  await writeFile(log, '');
  return { folder, scratch, log };
}

/** Runs a program with its output in the log. If it fails, `failure` opens the error message. */
export async function run(
  workshop: Workshop,
  [program, ...args]: string[],
  failure: string,
  Failure: typeof ExplainedError = ExplainedError,
): Promise<void> {
  appendFileSync(workshop.log, `$ ${program} ${args.join(' ')}\n`);
  const log = openSync(workshop.log, 'a');
  const env = { ...process.env, TMPDIR: workshop.scratch };
  const child = spawn(program, args, { cwd: workshop.folder, env, stdio: ['ignore', log, log] });
  closeSync(log);
  const [code, signal] = await once(child, 'exit');
  if (code === 0) return;
  appendFileSync(workshop.log, `${program} ended with ${signal ?? `exit code ${code}`}\n`);
  throw new Failure(`${failure}. See ${workshop.log} for the cause, then run \`raps setup\` again.`);
}

/** Installs packages into the workshop's folder without running their install scripts. */
export async function installNpmPackages(
  workshop: Workshop,
  dependencies: Record<string, string>,
  flags: string[] = [],
): Promise<void> {
  await writeFile(join(workshop.folder, 'package.json'), JSON.stringify({ private: true, dependencies }));
  // An npm that started this process has left its settings in the environment, and flags outrank those.
  const here = [`--prefix=${workshop.folder}`, '--global=false', '--dry-run=false', '--install-strategy=hoisted'];
  await run(
    workshop,
    ['npm', 'install', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=warn', ...here, ...flags],
    `npm could not install ${Object.keys(dependencies).join(' and ')}`,
    DownloadError,
  );
}
