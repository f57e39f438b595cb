import type { Training } from '../config/common.ts';

export function totalSteps(training: Training, stepsPerEpoch: number): number {
  return training.steps ?? Math.ceil((training.epochs ?? 0) * stepsPerEpoch);
}

/** The rate of a step, counted from 0: up in a line from zero, then constant or down in a line, as in transformers. */
export function learningRate(training: Training, step: number, total: number, stepsPerEpoch = total): number {
  const { learning_rate, warmup_steps, schedule, epoch_decay = 1 } = training;
  const peak = learning_rate * epoch_decay ** Math.floor(step / stepsPerEpoch);
  const warmup = warmup_steps < 1 ? Math.floor(warmup_steps * total) : warmup_steps;
  if (step < warmup) return (peak * step) / warmup;
  return schedule === 'constant' ? peak : (peak * (total - step)) / (total - warmup);
}
