import { notice } from '../progress.ts';
import { readMetrics } from './run-folder.ts';

/** `savedStep` is for a run that has not finished. A model that is fitted without steps has no best step. */
export function warnIfUnimproved(run: string, savedStep?: number): void {
  const metrics = readMetrics(run);
  if ((metrics?.status === 'finished' ? metrics.best_step : savedStep) !== 0) return;
  // A run of no steps from another only sets its thresholds anew.
  if (metrics?.steps === 0 && (metrics.identity as { init_from?: string }).init_from) return;
  notice(
    `Warning: ${run} never beat its validation score at step 0, so its model is the one that training started from.`,
  );
}
