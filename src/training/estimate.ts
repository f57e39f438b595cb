// Estimates a run's time from a few real steps, which change nothing on disk.
import { median, sum } from '../collections.ts';
import { backend } from '../engine/backend.ts';
import { Random } from '../engine/random.ts';
import type { LoopSettings } from './loop.ts';
import { totalSteps } from './schedule.ts';
import type { Trainable } from './task.ts';
import { Trainer } from './trainer.ts';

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

/** A compiled call costs the same however full its batch is, and any one of them may have to compile first. */
const SCORED_SAMPLE = { eager: 64, compiled: 1024 };
const LEAST_TIMINGS = { eager: 2, compiled: 9 };
const LEAST_SECONDS = 1;

/** `score` is timed on a sample of the `validation` texts. */
export async function measurePace<Text>(
  task: Trainable,
  { training, seed }: LoopSettings,
  validation: Text[],
  score: (texts: Text[]) => Promise<unknown>,
): Promise<Pace> {
  const sample = new Random('estimate').upTo(validation, SCORED_SAMPLE[backend.compile ? 'compiled' : 'eager']);
  const scoredText = (await typicalSeconds(() => score(sample))) / sample.length;
  using trainer = new Trainer(task, training, seed);
  return { step: await typicalSeconds((step) => trainer.step(step, 0)()), scoredText };
}

/** `texts` is how many are scored at each validation, and once at the end. */
export function estimateRun(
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
async function typicalSeconds(work: (call: number) => Promise<unknown>): Promise<number> {
  await work(0);
  const timings: number[] = [];
  while (timings.length < LEAST_TIMINGS[backend.compile ? 'compiled' : 'eager'] || sum(timings) < LEAST_SECONDS) {
    const startedAt = performance.now();
    await work(timings.length + 1);
    timings.push((performance.now() - startedAt) / 1000);
  }
  return median(timings);
}
