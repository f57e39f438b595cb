// Answering "none": a query's best relation must reach a threshold, and no relation may fit the reversed pair better.
import { argMax, mean, sum } from '../../collections.ts';

export const NONE = 'none';

/** The shares of queries that hold none of their episode's relations, as in FewRel 2.0. */
export const NONE_SHARES = { none_15: 0.15, none_50: 0.5 } as const;
export type NoneShare = keyof typeof NONE_SHARES;

/** In logits. Within it the two directions count as equally good, which lets relations such as "spouse" through. */
const DIRECTION_MARGIN = 0.8;
/** A relation needs no margin against a reversed one that its own examples tell from it by this many logits. */
const CLEAR_DIRECTION = 2.5;

/** The fit's share in moving the threshold. */
const FIT_SHARE = 1 / 3;
/** Validation's spread counts as this many relations', so that a set of one or two moves the threshold less. */
const USUAL_COUNT = 0.5;

/** What validation has set, for a model that may answer "none". */
export interface NoneRule {
  /** The least score that a relation needs. */
  none_threshold: number;
  /** With `scores: distance`: the background of the support sets that the threshold was set for. */
  none_background?: number;
  /** Likewise, their fit. A model that reads no relation texts has none. */
  none_fit?: number;
  /** The least score for a relation that is known by its text alone. */
  none_threshold_no_examples?: number;
}

export function pickNoneRule(source: Partial<NoneRule>): NoneRule | undefined {
  const { none_threshold, none_background, none_fit, none_threshold_no_examples } = source;
  if (none_threshold === undefined) return undefined;
  return { none_threshold, none_background, none_fit, none_threshold_no_examples };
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

/** `[i][j]` is how far a reversed pair's score for relation j may exceed the pair's own for relation i. */
export function findDirectionMargins(cross: CrossScores, reversed: CrossScores): number[][] {
  return reversed.map((row, own) =>
    row.map((score) => (cross[own][own] - score > CLEAR_DIRECTION ? 0 : DIRECTION_MARGIN)),
  );
}

/** The score that a pair's relation must reach, given that relation's margins and the reversed pair's scores. */
export function scoreReversal(reversed: ArrayLike<number>, margins: number[]): number {
  return Math.max(...margins.map((margin, way) => reversed[way] - margin));
}

/** How a support set's examples score for its relations, and for their texts alone if the model reads those. */
export interface SupportScores {
  cross: CrossScores;
  described?: CrossScores;
}

/** What a support set shows of its kind of text. */
export interface Spread {
  ways: number;
  /** The mean score of its examples for the relations that they do not hold. */
  background: number;
  /** Their mean score for their own relation's text. */
  fit?: number;
}

export function measureSpread({ cross, described }: SupportScores, relations: number[]): Spread {
  const totals = relations.map((own) => sum(relations.map((other) => (other === own ? 0 : cross[own][other]))));
  return {
    ways: relations.length,
    background: sum(totals) / (relations.length * (relations.length - 1) || 1),
    fit: described && mean(relations.map((own) => described[own][own])),
  };
}

/**
 * What the threshold is multiplied by for a support set. In a narrow field, unrelated pairs lie closer than
 * validation's, which the background shows. In an unfamiliar one, true pairs lie farther off, which the fit shows.
 */
export function scaleForSupport({ ways, background, fit }: Spread, usual: Partial<NoneRule>): number {
  const compare = (value: number, usualValue: number, count: number): number =>
    (USUAL_COUNT + (count * value) / usualValue) / (USUAL_COUNT + count);
  if (!usual.none_background) return 1;
  const byBackground = compare(background, usual.none_background, ways - 1);
  if (fit === undefined || !usual.none_fit) return byBackground;
  return (1 - FIT_SHARE) * byBackground + FIT_SHARE * compare(fit, usual.none_fit, ways);
}

/** One query, asked twice: among relations that include its own, and among as many that do not. */
export interface Probe {
  isRight: boolean;
  /** The highest threshold at which it is given a relation. */
  bestWithOwn: number;
  bestWithoutOwn: number;
}

export interface ProbeOptions {
  /** The scores of the reversed pair, and the support set's margins. */
  direction?: { reversed: ArrayLike<number>; margins: number[][] };
  /** For each relation, the threshold's scale when that one is left out. */
  scales?: number[];
}

/** `scores` has one relation more than a query is asked about. They are in random order, so any one can be left out. */
export function probeQuery(scores: ArrayLike<number>, label: number, { direction, scales }: ProbeOptions = {}): Probe {
  function askWithout(left: number): { best: number; score: number } {
    const best = argMax(Array.from(scores).with(left, -Infinity));
    const isBackward =
      direction && scoreReversal(direction.reversed, direction.margins[best].with(left, Infinity)) > scores[best];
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
