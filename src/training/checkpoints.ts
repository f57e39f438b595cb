import { join } from 'node:path';
import type { AdamW } from '../engine/adamw.ts';
import { saveParameters } from '../engine/parameters.ts';
import { UserError } from '../errors.ts';
import { readJson, writeJson } from '../files.ts';
import { openSafetensors } from '../formats/safetensors.ts';
import type { TensorFile } from '../formats/tensor-file.ts';
import type { Task } from '../models/task.ts';
import { findFolder, removeFolder, replaceFolder, settleFolder } from './atomic-folder.ts';

const WEIGHTS_FILE = 'model.safetensors';
const MOMENTS_FILE = 'optimizer.safetensors';
const STATE_FILE = 'checkpoint.json';

/** Stored inside best/, so that it always describes the weights beside it. */
export interface BestState<Results> {
  step: number;
  score: number;
  results: Results;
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
  if (!folder) throw new UserError(`${runFolder} has no saved model yet. Run its training command again.`);
  return { folder, weights: openSafetensors(join(folder, WEIGHTS_FILE)) };
}

/** A run's best/ and last/. */
export class Checkpoints<Results> {
  private readonly best: string;
  private readonly last: string;

  constructor(
    runFolder: string,
    private readonly task: Task<Results>,
  ) {
    this.best = join(runFolder, 'best');
    this.last = join(runFolder, 'last');
    settleFolder(this.best);
    settleFolder(this.last);
  }

  bestState(): BestState<Results> | undefined {
    return findFolder(this.best) ? readJson(join(this.best, STATE_FILE)) : undefined;
  }

  saveBest(state: BestState<Results>): Promise<void> {
    return replaceFolder(this.best, async (folder) => {
      await saveParameters(join(folder, WEIGHTS_FILE), this.task.parameters.all);
      this.task.describeModel(folder, state.results);
      writeJson(join(folder, STATE_FILE), state);
    });
  }

  restoreBest(): void {
    this.task.parameters.restore(openSafetensors(join(this.best, WEIGHTS_FILE)));
  }

  saveLast(state: LastState, optimiser: AdamW): Promise<void> {
    return replaceFolder(this.last, async (folder) => {
      await saveParameters(join(folder, WEIGHTS_FILE), this.task.parameters.trainable);
      await optimiser.saveMoments(join(folder, MOMENTS_FILE));
      writeJson(join(folder, STATE_FILE), state);
    });
  }

  /** Loads the last weights into the task, if there are any. */
  restoreLast(): { state: LastState; moments: TensorFile } | undefined {
    if (!findFolder(this.last)) return undefined;
    this.task.parameters.restore(openSafetensors(join(this.last, WEIGHTS_FILE)));
    return { state: readJson(join(this.last, STATE_FILE)), moments: openSafetensors(join(this.last, MOMENTS_FILE)) };
  }

  removeLast(): void {
    removeFolder(this.last);
  }
}
