// Answering "none": a query holds none of the relations when its best score is below a threshold.
import { argMax, mean } from '../../collections.ts';

export const NONE = 'none';

/** The shares of queries that hold none of their episode's relations, as in FewRel 2.0. */
export const NONE_SHARES = { none_15: 0.15, none_50: 0.5 } as const;
export type NoneShare = keyof typeof NONE_SHARES;

/** One query, asked twice: among relations that include its own, and among as many that do not. */
export interface Probe {
  isRight: boolean;
  bestWithOwn: number;
  bestWithoutOwn: number;
}

/** `scores` has one relation more than a query is asked about. They are in random order, so any one can be left out. */
export function probeQuery(scores: ArrayLike<number>, label: number): Probe {
  const without = (left: number): number[] => Array.from(scores).with(left, -Infinity);
  const withOwn = without((label + 1) % scores.length);
  return {
    isRight: argMax(withOwn) === label,
    bestWithOwn: Math.max(...withOwn),
    bestWithoutOwn: Math.max(...without(label)),
  };
}

export function accuracyWithNone(probes: Probe[], threshold: number, share: number): number {
  const found = mean(probes.map(({ isRight, bestWithOwn }) => Number(isRight && bestWithOwn >= threshold)));
  const declined = mean(probes.map(({ bestWithoutOwn }) => Number(bestWithoutOwn < threshold)));
  return (1 - share) * found + share * declined;
}

/** The threshold with the best mean accuracy over `NONE_SHARES`. It lies midway between two scores. */
export function tuneNoneThreshold(probes: Probe[]): number {
  const share = mean(Object.values(NONE_SHARES));
  // What is gained when the threshold rises past a score.
  const steps = probes
    .flatMap(({ isRight, bestWithOwn, bestWithoutOwn }) => [
      { score: bestWithOwn, gain: isRight ? share - 1 : 0 },
      { score: bestWithoutOwn, gain: share },
    ])
    .sort((a, b) => a.score - b.score);
  let best = { total: 0, threshold: steps[0].score - 1 };
  let total = 0;
  for (const [index, { score, gain }] of steps.entries()) {
    total += gain;
    const next = steps[index + 1]?.score ?? score + 2;
    if (next > score && total > best.total) best = { total, threshold: (score + next) / 2 };
  }
  return best.threshold;
}
