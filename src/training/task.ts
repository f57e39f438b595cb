import { groupsWithin } from '../collections.ts';
import type { Dropout } from '../engine/dropout.ts';
import type { ParameterSet } from '../engine/parameters.ts';
import type { Tensor } from '../engine/tensors.ts';

/** The share of a batch that is in memory at one time. */
export interface MicroBatch {
  /** The shares of a batch add up to 1. */
  share: number;
  loss(dropout: Dropout): Tensor;
}

export interface Evaluation<Results> {
  /** Higher is better. It picks the best checkpoint. */
  score: number;
  /** One line for the user. */
  summary: string;
  /** Figures for the run's history. */
  figures: Record<string, number>;
  results: Results;
}

/** All that the training loop knows of a method. */
export interface Task<Results> {
  /** What a checkpoint holds. */
  parameters: ParameterSet;
  stepsPerEpoch: number;
  /** A function of the step alone, counted from 0. */
  batch(step: number): MicroBatch[];
  evaluate(signal: AbortSignal): Promise<Evaluation<Results>>;
  /** Writes what predicting needs besides the weights. */
  describeModel(folder: string, validation: Results): void;
  /** The run's results by split. The best weights are loaded when it is called. */
  finalResults(validation: Results, signal: AbortSignal): Promise<Record<string, unknown>>;
}

/** Cuts a batch whose loss is a mean over its items into parts of at most `maxTokens` tokens. */
export function microBatches<Item>(
  items: Item[],
  maxTokens: number,
  tokensOf: (item: Item) => number,
  loss: (items: Item[], dropout: Dropout) => Tensor,
): MicroBatch[] {
  return groupsWithin(items, maxTokens, tokensOf).map((group) => ({
    share: group.length / items.length,
    loss: (dropout) => loss(group, dropout),
  }));
}
