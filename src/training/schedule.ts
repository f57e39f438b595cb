import type { Training } from '../config/common.ts';

export function totalSteps(training: Training, stepsPerEpoch: number): number {
  return training.steps ?? Math.ceil((training.epochs ?? 0) * stepsPerEpoch);
}

/** The rate of a step, counted from 0: up in a line from zero, then constant or down in a line, as in transformers. */
export function learningRate({ learning_rate, warmup_steps, schedule }: Training, step: number, total: number): number {
  const warmup = warmup_steps < 1 ? Math.floor(warmup_steps * total) : warmup_steps;
  if (step < warmup) return (learning_rate * step) / warmup;
  return schedule === 'constant' ? learning_rate : (learning_rate * (total - step)) / (total - warmup);
}
