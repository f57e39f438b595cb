import { appendFileSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';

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

/** history.jsonl: a line for each step and each evaluation. */
export class History {
  private readonly path: string;

  /** Drops what was written after the checkpoint that the run goes on from, since those steps are taken again. */
  constructor(folder: string, bytesAtCheckpoint: number) {
    this.path = join(folder, 'history.jsonl');
    appendFileSync(this.path, '');
    // After a power cut the file may be shorter than that, and end in half a line.
    truncateSync(this.path, readFileSync(this.path).subarray(0, bytesAtCheckpoint).lastIndexOf('\n') + 1);
  }

  get bytes(): number {
    return statSync(this.path).size;
  }

  append(line: StepLine | EvaluationLine): void {
    appendFileSync(this.path, `${JSON.stringify(line)}\n`);
  }

  stepSeconds(): number[] {
    const lines = readFileSync(this.path, 'utf8').split('\n').slice(0, -1);
    return lines.flatMap((line) => JSON.parse(line).seconds ?? []);
  }
}
