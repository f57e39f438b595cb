import { createWriteStream, existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type Command, Option } from 'commander';
import type { Row } from '../data/columns.ts';
import type { JsonObject } from '../data/json.ts';
import type { Answered } from '../data/prediction-files.ts';
import { UserError } from '../errors.ts';
import { Progress } from '../progress.ts';
import { write } from './output.ts';

export interface PredictionOptions {
  input: string;
  out?: string;
  format?: 'jsonl' | 'csv';
}

export interface Predictions<Answer> {
  answers: AsyncIterable<Answered<Answer>>;
  /** An answer's columns in a CSV file. */
  cellsOf(answer: Answer): JsonObject;
  /** Reads the input again. */
  rows(): AsyncIterable<Row>;
}

export function withPredictionOptions(command: Command): Command {
  return command
    .option('--out <file>', 'a new file to write (default: stdout)')
    .addOption(
      new Option('--format <name>', 'default: csv if --out ends in .csv, else jsonl').choices(['jsonl', 'csv']),
    );
}

export async function writePredictions<Answer extends object>(
  { answers, cellsOf, rows }: Predictions<Answer>,
  { input, out, format = chooseFormat(out) }: PredictionOptions,
): Promise<void> {
  const { csvLinesOf, jsonLinesOf } = await import('../data/prediction-files.ts');
  const { isFile } = await import('../files.ts');
  async function allColumns(): Promise<string[] | undefined> {
    if (!isFile(input)) return undefined;
    const names = new Set<string>();
    for await (const { cells } of rows()) for (const name of Object.keys(cells)) names.add(name);
    return [...names];
  }

  // Lines on a terminal are their own sign of progress, and a bar would garble them.
  const watched = out || !process.stdout.isTTY ? withProgress(answers, isFile(input) ? rows : undefined) : answers;
  const lines = format === 'csv' ? csvLinesOf(watched, cellsOf, allColumns) : jsonLinesOf(watched);
  if (out) return writeNewFile(out, lines);
  for await (const line of lines) await write(line);
}

/** `readAgain` is given where the input can be read twice, so that its rows can be counted. */
async function* withProgress<Item>(
  items: AsyncIterable<Item>,
  readAgain?: () => AsyncIterable<Row>,
): AsyncIterable<Item> {
  using progress = new Progress('Predicting', readAgain && (await countRows(readAgain())), 'rows');
  let done = 0;
  for await (const item of items) {
    yield item;
    progress.update(++done);
  }
}

async function countRows(rows: AsyncIterable<Row>): Promise<number | undefined> {
  let count = 0;
  try {
    for await (const _ of rows) count++;
    return count;
  } catch {
    // Predicting reports the fault when it reaches it.
    return undefined;
  }
}

function chooseFormat(out = ''): 'jsonl' | 'csv' {
  if (/\.(xlsx?|parquet|tsv)$/i.test(out)) throw new UserError(`--out ${out}: name a .csv or a .jsonl file.`);
  return /\.csv$/i.test(out) ? 'csv' : 'jsonl';
}

/** The file appears only when it is whole. */
async function writeNewFile(path: string, lines: AsyncIterable<string>): Promise<void> {
  if (existsSync(path)) throw new UserError(`${path} exists. Choose another name with --out.`);
  const unfinished = `${path}.${process.pid}.partial`;
  mkdirSync(dirname(path), { recursive: true });
  using _cleanUp = removeAtEnd(unfinished);
  await pipeline(lines, createWriteStream(unfinished));
  renameSync(unfinished, path);
}

/** Removes a file when the scope ends, or when a signal is about to end the process. */
function removeAtEnd(path: string): Disposable {
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'];
  function remove(): void {
    rmSync(path, { force: true });
    for (const signal of signals) process.off(signal, removeAndExit);
  }
  function removeAndExit(signal: NodeJS.Signals): void {
    remove();
    process.kill(process.pid, signal);
  }
  for (const signal of signals) process.on(signal, removeAndExit);
  return { [Symbol.dispose]: remove };
}
