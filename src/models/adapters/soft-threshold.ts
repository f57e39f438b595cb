import { argMax, range, sum } from '../../collections.ts';
import type { Outcome } from './metrics.ts';

/** In logits: the spacing of the candidates, how far they reach, and the width over which a row is partly counted. */
const [STEP, REACH, BLUR] = [0.1, 12, 0.3];
const CANDIDATES = range((2 * REACH) / STEP + 1).map((index) => index * STEP - REACH);

/** In float64, where confident logits still give different probabilities. */
export const sigmoid = (logit: number): number => 1 / (1 + Math.exp(-logit));

/** By threshold and logit, the share of a row that counts as predicted. */
const COUNTED = CANDIDATES.map((threshold) => CANDIDATES.map((logit) => sigmoid((logit - threshold) / BLUR)));

/**
 * The threshold with the best F1 when rows near it count only in part. With few positives, the exact F1 has narrow
 * peaks that new rows do not share. A label that never occurs keeps 0.5.
 */
export function softThreshold(outcomes: Outcome[], label: number): number {
  const [rows, positives] = [CANDIDATES.map(() => 0), CANDIDATES.map(() => 0)];
  for (const { truth, probabilities } of outcomes) {
    const logit = Math.log(probabilities[label] / (1 - probabilities[label]));
    const nearest = Math.round((Math.max(-REACH, Math.min(REACH, logit)) + REACH) / STEP);
    rows[nearest]++;
    positives[nearest] += truth[label];
  }
  const actual = sum(positives);
  if (actual === 0) return 0.5;
  const scores = COUNTED.map((shares) => {
    const counted = (counts: number[]): number => counts.reduce((total, count, at) => total + count * shares[at], 0);
    return (2 * counted(positives)) / (counted(rows) + actual);
  });
  return sigmoid(CANDIDATES[argMax(scores)]);
}
