import type { ParameterSet, WeightSource } from '../engine/parameters.ts';
import type { Objective } from '../models/objective.ts';

export interface Evaluation<Results> {
  /** Higher is better. It picks the best checkpoint. */
  score: number;
  /** One line for the user. */
  summary: string;
  /** Figures for the run's history. */
  figures: Record<string, number>;
  results: Results;
}

/** A model with its training data. */
export interface Trainable<Item = unknown> {
  /** What a checkpoint holds. */
  parameters: ParameterSet;
  objective: Objective<Item>;
  /** The most tokens that a text can have. */
  maxLength: number;
  /** The batch of a step, counted from 0. It depends on nothing else. */
  batch(step: number, seed: number): Item[];
}

/** All that the training loop knows of a method. */
export interface Task<Results, Item = unknown> extends Trainable<Item> {
  stepsPerEpoch: number;
  evaluate(signal: AbortSignal): Promise<Evaluation<Results>>;
  /** Loads other weights, made from the best of training. They are scored, and kept in their place. */
  settleWeights?(best: WeightSource): Promise<void>;
  /** Writes what predicting needs besides the weights. */
  describeModel(folder: string, validation: Results): void;
  /** The run's results by split. The best weights are loaded when it is called. */
  finalResults(validation: Results, signal: AbortSignal): Promise<Record<string, unknown>>;
}
