import { notice } from '../progress.ts';
import { readMetrics } from './run-folder.ts';

/** `bestStep` is for a run that has not finished, and so has none in its metrics. */
export function warnIfUnimproved(run: string, bestStep = readMetrics(run)?.best_step): void {
  if (bestStep !== 0) return;
  notice(
    `Warning: ${run} never beat its validation score at step 0, so its model is the one that training started from.`,
  );
}
