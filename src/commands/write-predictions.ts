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

type Format = 'jsonl' | 'csv' | 'xlsx';

export interface PredictionOptions {
  input: string;
  out?: string;
  format?: Format;
}

export interface Predictions<Answer> {
  answers: AsyncIterable<Answered<Answer>>;
  /** An answer's columns in a spreadsheet. */
  cellsOf(answer: Answer): JsonObject;
  /** Reads the input again, if it is a table. */
  rows?(): AsyncIterable<Row>;
  /** A spreadsheet's header, where there may be no answers to take it from. */
  emptyHeader?: (keyof Answer & string)[];
}

export function withPredictionOptions(command: Command): Command {
  return command
    .option('--out <file>', 'a new file to write (default: stdout)')
    .addOption(
      new Option('--format <name>', 'default: the ending of --out, else jsonl').choices(['jsonl', 'csv', 'xlsx']),
    );
}

export async function writePredictions<Answer extends object>(
  { answers, cellsOf, rows, emptyHeader }: Predictions<Answer>,
  { input, out, format = chooseFormat(out) }: PredictionOptions,
): Promise<void> {
  const files = await import('../data/prediction-files.ts');
  const { isFile } = await import('../files.ts');
  const readAgain = isFile(input) ? rows : undefined;
  async function allColumns(): Promise<string[] | undefined> {
    if (!readAgain) return undefined;
    const names = new Set<string>();
    for await (const { cells } of readAgain()) for (const name of Object.keys(cells)) names.add(name);
    return [...names];
  }

  if (format === 'xlsx' && !out) throw new UserError('--format xlsx needs a file. Name one with --out.');
  // Lines on a terminal are their own sign of progress, and a bar would garble them.
  const showsProgress = out || !process.stdout.isTTY;
  const total = showsProgress ? readAgain && (await countRows(readAgain())) : undefined;
  const watched = showsProgress ? withProgress(answers, total) : answers;
  const table = (): AsyncIterable<unknown[]> => files.tabulate(watched, cellsOf, allColumns, emptyHeader);
  if (out && format === 'xlsx') {
    if (total && total > files.MAX_WORKBOOK_ROWS) throw files.tooLargeForWorkbook();
    return writeNewFile(out, files.formatWorkbook(table()));
  }
  const lines = format === 'csv' ? files.formatCsv(table()) : files.formatJsonLines(watched);
  if (out) return writeNewFile(out, lines);
  for await (const line of lines) await write(line);
}

async function* withProgress<Item extends Answered<unknown>>(
  items: AsyncIterable<Item>,
  total?: number,
): AsyncIterable<Item> {
  using progress = new Progress('Predicting', total, 'rows');
  let done = 0;
  for await (const item of items) {
    yield item;
    progress.update(++done + (item.ahead ?? 0));
  }
}

async function countRows(rows: AsyncIterable<Row>): Promise<number | undefined> {
  let count = 0;
  try {
    for await (const _ of rows) count++;
    return count;
  } catch {
    // A bad row is reported later, when prediction reaches it.
    return undefined;
  }
}

function chooseFormat(out = ''): Format {
  if (/\.(xls|parquet|tsv)$/i.test(out)) throw new UserError(`--out ${out}: name a .csv, .xlsx or .jsonl file.`);
  return (['csv', 'xlsx'] as const).find((format) => out.toLowerCase().endsWith(`.${format}`)) ?? 'jsonl';
}

/** The file appears only when it is whole. */
async function writeNewFile(path: string, lines: AsyncIterable<string | Buffer>): Promise<void> {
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
