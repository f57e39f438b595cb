// Estimates a run's time from a few real steps, which change nothing on disk.
import { mean } from '../collections.ts';
import { AdamW } from '../engine/adamw.ts';
import { Random } from '../engine/random.ts';
import { type LoopSettings, takeStep } from './loop.ts';
import { totalSteps } from './schedule.ts';
import type { Task } from './task.ts';

/** Seconds for each unit of work. */
export interface Pace {
  step: number;
  scoredText: number;
}

export interface Estimate {
  steps: number;
  /** Without early stopping. */
  seconds: number;
}

const SCORED_SAMPLE = 64;
const LEAST_TIMINGS = 2;
const LEAST_SECONDS = 1;

/** `score` is timed on a sample of the `validation` texts. */
export async function measurePace<Results, Text>(
  task: Task<Results>,
  { training, seed }: LoopSettings,
  validation: Text[],
  score: (texts: Text[]) => Promise<unknown>,
): Promise<Pace> {
  const sample = new Random('trial').upTo(validation, SCORED_SAMPLE);
  const scoredText = (await meanSeconds(() => score(sample))) / sample.length;
  using optimiser = new AdamW(task.parameters.trainable, training);
  return { step: await meanSeconds((step) => takeStep(task.batch(step), optimiser, seed, step, 0)), scoredText };
}

/** `texts` is how many are scored at each validation, and once at the end. */
export function estimateOf(
  pace: Pace,
  { training, evaluation }: LoopSettings,
  stepsPerEpoch: number,
  texts: { validation: number; final: number },
): Estimate {
  const steps = totalSteps(training, stepsPerEpoch);
  const validations = 1 + Math.ceil(steps / (evaluation.every ?? stepsPerEpoch));
  return { steps, seconds: steps * pace.step + (validations * texts.validation + texts.final) * pace.scoredText };
}

/** The first call warms up, and is not timed. */
async function meanSeconds(work: (call: number) => Promise<unknown>): Promise<number> {
  await work(0);
  const timings: number[] = [];
  while (timings.length < LEAST_TIMINGS || timings.length * mean(timings) < LEAST_SECONDS) {
    const startedAt = performance.now();
    await work(timings.length + 1);
    timings.push((performance.now() - startedAt) / 1000);
  }
  return mean(timings);
}
