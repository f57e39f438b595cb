import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import { ExplainedError } from '../../errors.ts';

/** A build in progress. `folder` becomes the installation; `scratch` is thrown away. */
export interface Workshop {
  folder: string;
  scratch: string;
  log: string;
}

export const PYTHON = 'python3';
export const COMPILER = 'c++';

const onMac = process.platform === 'darwin';

const PREREQUISITES = [
  {
    name: 'Python 3 with pip',
    check: [PYTHON, '-m', 'pip', '--version'],
    hint: onMac ? 'xcode-select --install' : 'on Debian or Ubuntu, apt install python3-pip',
  },
  { name: 'npm', check: ['npm', '--version'], hint: 'it comes with Node.js' },
  {
    name: 'a C++ compiler',
    check: [COMPILER, '--version'],
    hint: onMac ? 'xcode-select --install' : 'on Debian or Ubuntu, apt install g++',
  },
];

export function checkPrerequisites(): void {
  const missing = PREREQUISITES.filter(({ check: [program, ...args] }) => spawnSync(program, args).status !== 0);
  if (missing.length === 0) return;
  const list = new Intl.ListFormat('en').format(missing.map(({ name, hint }) => `${name} (${hint})`));
  throw new ExplainedError(`The native backend needs ${list}; install what is missing, then run \`raps setup\`.`);
}

/** Runs a program with its output in the log. If it fails, `failure` opens the error message. */
export async function run(workshop: Workshop, [program, ...args]: string[], failure: string): Promise<void> {
  appendFileSync(workshop.log, `$ ${program} ${args.join(' ')}\n`);
  const log = openSync(workshop.log, 'a');
  const env = { ...process.env, TMPDIR: workshop.scratch };
  const child = spawn(program, args, { cwd: workshop.folder, env, stdio: ['ignore', log, log] });
  closeSync(log);
  const [code, signal] = await once(child, 'exit');
  if (code === 0) return;
  appendFileSync(workshop.log, `${program} ended with ${signal ?? `exit code ${code}`}\n`);
  throw new ExplainedError(`${failure}; see ${workshop.log} for the cause, then run \`raps setup\` again.`);
}
