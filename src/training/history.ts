import { appendFileSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { ScalarLog } from './tensorboard.ts';

export interface StepLine {
  event: 'step';
  step: number;
  loss: number;
  gradient_norm: number;
  learning_rate: number;
  seconds: number;
}

export interface EvaluationLine {
  event: 'evaluation';
  step: number;
  epoch: number;
  [figure: string]: number | string;
}

export type HistoryLine = StepLine | EvaluationLine;

const HISTORY_FILE = 'history.jsonl';

/** Leaves out a last line that is still being written. */
export function readHistory(folder: string): HistoryLine[] {
  const lines = readFileSync(join(folder, HISTORY_FILE), 'utf8').split('\n').slice(0, -1);
  return lines.map((line) => JSON.parse(line));
}

/** history.jsonl, with a line for each step and each evaluation, and the same figures for TensorBoard. */
export class History {
  private readonly folder: string;
  private readonly path: string;
  private scalars?: ScalarLog;

  /** Drops what was written after the checkpoint that the run goes on from, since those steps are taken again. */
  constructor(folder: string, bytesAtCheckpoint: number) {
    this.folder = folder;
    this.path = join(folder, HISTORY_FILE);
    appendFileSync(this.path, '');
    // After a power cut the file may be shorter than that, and end in half a line.
    truncateSync(this.path, readFileSync(this.path).subarray(0, bytesAtCheckpoint).lastIndexOf('\n') + 1);
  }

  get bytes(): number {
    return statSync(this.path).size;
  }

  append(line: HistoryLine): void {
    appendFileSync(this.path, `${JSON.stringify(line)}\n`);
    const { event, step, ...figures } = line;
    const group = event === 'step' ? 'train' : 'validation';
    // An evaluation follows its step's line, which must stay.
    this.scalars ??= new ScalarLog(join(this.folder, 'tensorboard'), event === 'step' || step === 0 ? step : step + 1);
    this.scalars.write(
      step,
      Object.entries(figures).map(([name, value]) => [`${group}/${name}`, Number(value)]),
    );
  }

  stepSeconds(): number[] {
    return readHistory(this.folder).flatMap((line) => (line.event === 'step' ? line.seconds : []));
  }
}
