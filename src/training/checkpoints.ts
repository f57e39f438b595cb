import { join } from 'node:path';
import type { AdamW } from '../engine/adamw.ts';
import { fromFile, saveParameters, type WeightSource } from '../engine/parameters.ts';
import { UserError } from '../errors.ts';
import { readJson, writeJson } from '../files.ts';
import type { TensorFile } from '../formats/tensor-file.ts';
import { findFolder, removeFolder, replaceFolder, settleFolder } from './atomic-folder.ts';
import { openChecked, writeChecksums } from './checksums.ts';
import { readMetrics } from './run-folder.ts';
import type { Task } from './task.ts';
import { warnIfUnimproved } from './unimproved.ts';

const WEIGHTS_FILE = 'model.safetensors';
const MOMENTS_FILE = 'optimizer.safetensors';
const STATE_FILE = 'checkpoint.json';

/** Stored inside best/, so that it always describes the weights beside it. */
export interface BestState<Results> {
  step: number;
  score: number;
  results: Results;
  /** Whether the task's `settleWeights` made them. */
  settled?: boolean;
}

/** With the weights and moments, all that resuming needs: everything random is a function of the seed and the step. */
export interface LastState {
  step: number;
  /** The latest step that was evaluated. */
  evaluated_step: number | null;
  history_bytes: number;
}

export interface SavedModel {
  folder: string;
  weights: TensorFile;
}

/** The model that a run folder predicts with. */
export function bestModel(runFolder: string): SavedModel {
  const folder = findFolder(join(runFolder, 'best'));
  if (!folder && readMetrics(runFolder)?.status === 'finished') {
    throw new UserError(
      `${runFolder} has finished, but its model, best/, is gone. Restore that from a copy, ` +
        `or delete ${runFolder} and run its training command again.`,
    );
  }
  if (!folder) throw new UserError(`${runFolder} has no saved model yet. Run its training command again.`);
  warnIfUnimproved(runFolder, readJson<BestState<unknown>>(join(folder, STATE_FILE)).step);
  return { folder, weights: openChecked(folder, WEIGHTS_FILE) };
}

/** For a finished run. A kill may have come between its finishing and this. */
export function removeLast(runFolder: string): void {
  removeFolder(join(runFolder, 'last'));
}

interface Resumption<Results> {
  best?: BestState<Results>;
  last?: { state: LastState; moments: TensorFile };
}

type Saved<Results> = Pick<Task<Results>, 'parameters' | 'describeModel'>;

/** A run's best/ and last/. */
export class Checkpoints<Results> {
  private readonly best: string;
  private readonly last: string;
  private readonly task: Saved<Results>;

  constructor(runFolder: string, task: Saved<Results>) {
    this.task = task;
    this.best = join(runFolder, 'best');
    this.last = join(runFolder, 'last');
    settleFolder(this.best);
    settleFolder(this.last);
  }

  /** Loads the last weights into the task, if there are any. Damage shows now, not when training has ended. */
  resume(): Resumption<Results> {
    try {
      const last = findFolder(this.last) ? this.restoreLast() : undefined;
      const needsBest = findFolder(this.best) || (last && last.state.evaluated_step !== null);
      return { last, best: needsBest ? this.readBest() : undefined };
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      throw new UserError(`${error.message} Or, to train from the start, delete ${this.best} and ${this.last}.`);
    }
  }

  private readBest(): BestState<Results> {
    openChecked(this.best, WEIGHTS_FILE);
    return readJson(join(this.best, STATE_FILE));
  }

  saveBest(state: BestState<Results>): Promise<void> {
    return replaceFolder(this.best, async (folder) => {
      await saveParameters(join(folder, WEIGHTS_FILE), this.task.parameters.all);
      this.task.describeModel(folder, state.results);
      writeJson(join(folder, STATE_FILE), state);
      writeChecksums(folder);
    });
  }

  openBest(): WeightSource {
    return fromFile(openChecked(this.best, WEIGHTS_FILE));
  }

  restoreBest(): void {
    this.task.parameters.restore(this.openBest());
  }

  saveLast(state: LastState, optimiser: AdamW): Promise<void> {
    return replaceFolder(this.last, async (folder) => {
      await saveParameters(join(folder, WEIGHTS_FILE), this.task.parameters.trainable);
      await optimiser.saveMoments(join(folder, MOMENTS_FILE));
      writeJson(join(folder, STATE_FILE), state);
      writeChecksums(folder);
    });
  }

  private restoreLast(): Resumption<Results>['last'] {
    this.task.parameters.restore(fromFile(openChecked(this.last, WEIGHTS_FILE)));
    return { state: readJson(join(this.last, STATE_FILE)), moments: openChecked(this.last, MOMENTS_FILE) };
  }
}
