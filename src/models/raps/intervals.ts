// 95% intervals that count a file's distinct sentences as the sample, however often each of them is used.
import { mean, sum, varianceOfMean } from '../../collections.ts';

const Z = 1.96;
/**
 * A sentence that is asked in many episodes says more than one answer does. Its variance is estimated with noise,
 * though, and in simulations no file was worth much more than this many answers for each sentence.
 */
const MOST_ANSWERS_A_SENTENCE = 3;

export interface Proportion {
  value: number;
  low: number;
  high: number;
}

/**
 * Wilson's interval at the effective sample size of Korn and Graubard (1998): the number of independent answers that
 * would have this variance, up to `most` for each sentence. Without a variance, each sentence is one answer.
 */
function boundProportion(value: number, variance: number, sentences: number, most = 1): Proportion {
  const size = variance > 0 ? Math.min(most * sentences, (value * (1 - value)) / variance) : sentences;
  const centre = (size * value + Z ** 2 / 2) / (size + Z ** 2);
  const radius = (Z * Math.sqrt(size * value * (1 - value) + Z ** 2 / 4)) / (size + Z ** 2);
  return { value, low: Math.max(0, centre - radius), high: Math.min(1, centre + radius) };
}

/** The share of cases that are hits, given each sentence's cases. Undefined if there are none. */
export function estimateShare(bySentence: boolean[][]): Proportion | undefined {
  const clusters = bySentence.filter(({ length }) => length > 0);
  if (clusters.length === 0) return undefined;
  const cases = clusters.flat().map(Number);
  const value = mean(cases);
  // The cluster-robust variance of a ratio.
  const residuals = clusters.map((own) => sum(own.map((isHit) => Number(isHit) - value)));
  return boundProportion(value, sum(residuals.map((each) => each ** 2)) / cases.length ** 2, clusters.length);
}

/** The sentences that an episode drew from one relation. */
export interface Draw {
  relation: unknown;
  support: unknown[];
  queries: unknown[];
}

/** The mean accuracy of episodes. It varies with the episodes that were drawn, and with the sentences of the file. */
export function estimateAccuracy(episodes: Draw[][], accuracies: number[]): Proportion {
  const draws = episodes.flatMap((own, index) => own.map((draw) => ({ ...draw, accuracy: accuracies[index] })));
  const byRelation = [...Map.groupBy(draws, ({ relation }) => relation).values()];
  const variances = byRelation.map(estimateSentenceVariance);
  const ofSentences = Math.max(0, sum(variances.map((each) => each ?? 0))) / episodes.length ** 2;
  const queries = new Set(draws.flatMap((draw) => draw.queries));
  const most = variances.includes(undefined) ? 1 : MOST_ANSWERS_A_SENTENCE;
  return boundProportion(mean(accuracies), varianceOfMean(accuracies) + ofSentences, queries.size, most);
}

/**
 * What one relation's sentences add to the variance of the summed accuracies. This is the infinitesimal jackknife for
 * subsamples, less its Monte Carlo bias (Wager, Hastie and Efron 2014; Wager and Athey 2018).
 */
function estimateSentenceVariance(draws: (Draw & { accuracy: number })[]): number | undefined {
  const centre = mean(draws.map(({ accuracy }) => accuracy));
  const uses = draws.flatMap(({ support, queries, accuracy }) =>
    [...support, ...queries].map((sentence) => ({ sentence, residual: accuracy - centre })),
  );
  const bySentence = [...Map.groupBy(uses, ({ sentence }) => sentence).values()];
  const [available, drawn] = [bySentence.length, uses.length / draws.length];
  // Sentences that are in every episode of their relation cannot be told apart.
  if (available <= drawn) return undefined;
  const influence = sum(bySentence.map((own) => sum(own.map(({ residual }) => residual)) ** 2));
  const bias = (1 - drawn / available) * sum(uses.map(({ residual }) => residual ** 2));
  return ((influence - bias) * available * (available - 1)) / (available - drawn) ** 2;
}
