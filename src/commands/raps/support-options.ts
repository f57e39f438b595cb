import type { Command } from 'commander';

/** How `predict` and `extract` are told which relations to look for. */
export function withSupportOptions(command: Command): Command {
  return command
    .option('--support <file>', 'a few instances of each relation')
    .option('--relations <file>', 'relation names and descriptions; without --support, the relations to look for');
}
