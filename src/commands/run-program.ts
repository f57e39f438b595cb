// Each command imports what it needs when it runs, so that --help answers at once.
import { Command, CommanderError } from 'commander';
import type { TaskName } from '../config/packaged.ts';
import { explainOutOfMemory } from '../engine/out-of-memory.ts';
import { ExplainedError, messageOf } from '../errors.ts';
import { packageVersion } from '../paths.ts';
import { notice } from '../progress.ts';
import { configsCommand } from './configs.ts';
import { doctorCommand } from './doctor.ts';
import { withCompileOptions } from './options.ts';
import { reportCommand } from './report.ts';
import { setupCommand } from './setup.ts';
import { sweepCommand, sweepJobCommand } from './sweep.ts';

const MAKE_ROOM = 'There is no room to write. Free some, and run the same command again.';
const ALLOW = 'That place may not be written or read. Change its permissions, or use a copy elsewhere.';
const REMEDIES = new Map<string | undefined, string>([
  ...['ENOSPC', 'EDQUOT'].map((code) => [code, MAKE_ROOM] as const),
  ...['EACCES', 'EPERM', 'EROFS'].map((code) => [code, ALLOW] as const),
]);

export async function runProgram(name: TaskName, description: string, commands: Command[]): Promise<void> {
  const program = new Command(name).description(description).version(packageVersion).exitOverride();
  for (const command of [
    ...commands,
    sweepCommand(name),
    reportCommand(name),
    configsCommand(name),
    setupCommand(),
    doctorCommand(),
  ]) {
    program.addCommand(withCompileOptions(command).exitOverride());
  }
  program.addCommand(sweepJobCommand(), { hidden: true });
  // EPIPE is no failure: a reader such as `head` closes the pipe when it has read enough.
  process.stdout.on('error', (error: NodeJS.ErrnoException) =>
    process.exit(error.code === 'EPIPE' ? 0 : report(error)),
  );
  // Training goes on even if stderr is closed.
  process.stderr.on('error', () => {});
  try {
    await program.parseAsync();
  } catch (error) {
    process.exitCode = report(explainOutOfMemory(error));
  }
}

/** Prints a failure, and gives the exit code. Only a bug gets a stack trace. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const remedy = REMEDIES.get((error as NodeJS.ErrnoException)?.code);
  if (remedy) {
    notice(`${messageOf(error)}. ${remedy} What was saved before is intact.`);
    return 1;
  }
  const explained = error instanceof ExplainedError || (error instanceof Error && 'syscall' in error);
  notice(explained || !(error instanceof Error) ? messageOf(error) : String(error.stack));
  return error instanceof ExplainedError ? error.exitCode : 1;
}
