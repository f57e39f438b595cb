// Answering "none": a query's best relation must reach a threshold, and must not fit the reversed pair clearly better.
import { argMax, mean, range, sum } from '../../collections.ts';

export const NONE = 'none';

/** The shares of queries that hold none of their episode's relations, as in FewRel 2.0. */
export const NONE_SHARES = { none_15: 0.15, none_50: 0.5 } as const;
export type NoneShare = keyof typeof NONE_SHARES;

/** In logits. Within it the two directions count as equally good, which lets relations such as "spouse" through. */
export const DIRECTION_MARGIN = 0.8;

/** What validation has set, for a model that may answer "none". */
export interface NoneRule {
  /** The least score that a relation needs. */
  none_threshold: number;
  /** With `scores: distance`: the background of the support sets that the threshold was set for. */
  none_background?: number;
  /** The least score for a relation that is known by its text alone. */
  none_threshold_no_examples?: number;
}

export function pickNoneRule(source: Partial<NoneRule>): NoneRule | undefined {
  const { none_threshold, none_background, none_threshold_no_examples } = source;
  return none_threshold === undefined ? undefined : { none_threshold, none_background, none_threshold_no_examples };
}

/** The rule for relations that are known by their texts alone. Texts show nothing of the background. */
export function forNoExamples(rule?: NoneRule): NoneRule | undefined {
  return pickNoneRule({ none_threshold: rule?.none_threshold_no_examples });
}

/** `[i][j]` is the mean score of relation i's examples for relation j. */
export type CrossScores = number[][];

/** `scores` has a row for each example, relation by relation. */
export function averageByRelation(scores: Float32Array[], support: unknown[][]): CrossScores {
  let end = 0;
  return support.map(({ length }) => {
    end += length;
    const own = scores.slice(end - length, end);
    return support.map((_, relation) => mean(own.map((row) => row[relation])));
  });
}

/** A support set's background: the mean score of its examples for the relations that they do not hold. */
export function measureBackground(cross: CrossScores, relations = range(cross.length)): number {
  const totals = relations.map((own) => sum(relations.map((other) => (other === own ? 0 : cross[own][other]))));
  return sum(totals) / (relations.length * (relations.length - 1) || 1);
}

/**
 * What the threshold is multiplied by for a support set. Texts of one narrow field all lie close together, and their
 * distances shrink in proportion, as in Lowe's ratio test. Validation's background counts as one relation's, so a set
 * of few relations moves the threshold little, and a set of one not at all.
 */
export function scaleForSupport(background: number, ways: number, usual?: number): number {
  return usual ? (1 + ((ways - 1) * background) / usual) / ways : 1;
}

/** One query, asked twice: among relations that include its own, and among as many that do not. */
export interface Probe {
  isRight: boolean;
  /** The highest threshold at which it is given a relation. */
  bestWithOwn: number;
  bestWithoutOwn: number;
}

export interface ProbeOptions {
  /** The scores of the reversed pair. */
  reversed?: ArrayLike<number>;
  /** For each relation, the threshold's scale when that one is left out. */
  scales?: number[];
}

/** `scores` has one relation more than a query is asked about. They are in random order, so any one can be left out. */
export function probeQuery(scores: ArrayLike<number>, label: number, { reversed, scales }: ProbeOptions = {}): Probe {
  function askWithout(left: number): { best: number; score: number } {
    const best = argMax(Array.from(scores).with(left, -Infinity));
    const isBackward = reversed && reversed[best] - DIRECTION_MARGIN > scores[best];
    return { best, score: isBackward ? -Infinity : scores[best] / (scales?.[left] ?? 1) };
  }
  const withOwn = askWithout((label + 1) % scores.length);
  return { isRight: withOwn.best === label, bestWithOwn: withOwn.score, bestWithoutOwn: askWithout(label).score };
}

export function accuracyWithNone(probes: Probe[], threshold: number, share: number): number {
  const found = mean(probes.map(({ isRight, bestWithOwn }) => Number(isRight && bestWithOwn >= threshold)));
  const declined = mean(probes.map(({ bestWithoutOwn }) => Number(bestWithoutOwn < threshold)));
  return (1 - share) * found + share * declined;
}

/** The threshold with the best accuracy when a `share` of the queries hold no relation. It lies midway between two scores. */
export function tuneNoneThreshold(probes: Probe[], share = mean(Object.values(NONE_SHARES))): number {
  // What is gained when the threshold rises past a score.
  const steps = probes
    .flatMap(({ isRight, bestWithOwn, bestWithoutOwn }) => [
      { score: bestWithOwn, gain: isRight ? share - 1 : 0 },
      { score: bestWithoutOwn, gain: share },
    ])
    .filter(({ score }) => score > -Infinity)
    .sort((a, b) => a.score - b.score);
  let best = { total: 0, threshold: (steps[0]?.score ?? 0) - 1 };
  let total = 0;
  for (const [index, { score, gain }] of steps.entries()) {
    total += gain;
    const next = steps[index + 1]?.score ?? score + 2;
    if (next > score && total > best.total) best = { total, threshold: (score + next) / 2 };
  }
  return best.threshold;
}
