import { argMax, groupsWithin, mean, range, sum, varianceOfMean } from '../../collections.ts';
import { Random } from '../../engine/random.ts';
import type { Watch } from '../encoder/batches.ts';
import { EncodedTexts, VECTORS_AT_ONCE } from './encoded-texts.ts';
import { distinctTexts, type Episode, type EpisodeShape, type Relation, sampleEpisode } from './episodes.ts';
import type { QueryMode } from './matcher.ts';
import type { Raps } from './model.ts';
import { accuracyWithNone, NONE_SHARES, type NoneShare, probeQuery, tuneNoneThreshold } from './none.ts';
import type { Text } from './texts.ts';

export interface Accuracy {
  accuracy: number;
  /** Half the width of the 95% interval, over episodes. */
  ci95: number;
}

export interface RapsScore extends Accuracy, Partial<Record<NoneShare, Accuracy>> {
  ways: number;
  shots: number;
  episodes: number;
  /** Sentences of the file that did not fit `max_length`. */
  shortened: number;
  /** With more than one shot: the same episodes with each query taken alone. */
  alone?: Accuracy;
  /** For a model that may answer "none": the least score that a relation needs. */
  none_threshold?: number;
}

/** The accuracy on each episode. */
export interface EpisodeAccuracies extends Partial<Record<NoneShare, number[]>> {
  together: number[];
  alone?: number[];
}

export interface ScoredEpisodes {
  score: RapsScore;
  accuracies: EpisodeAccuracies;
}

export interface EvaluationPlan extends EpisodeShape {
  episodes: number;
  seed: number;
  /** The threshold for "none". Only validation may ask for it to be tuned. */
  none?: number | 'tune';
}

export async function evaluate(
  model: Raps,
  relations: Relation[],
  plan: EvaluationPlan,
  watch: Watch,
): Promise<ScoredEpisodes> {
  const draw = (purpose: string, ways: number): Episode[] =>
    range(plan.episodes).map((index) =>
      sampleEpisode(relations, { ...plan, ways }, new Random(plan.seed, purpose, index)),
    );
  const episodes = draw('evaluation', plan.ways);
  const wider = plan.none === undefined ? [] : draw('none', Math.min(plan.ways + 1, relations.length));
  using encoded = await EncodedTexts.forEpisodes(model, [...episodes, ...wider], watch);

  async function accuraciesWith(mode: QueryMode): Promise<number[]> {
    const answers = await answerEpisodes(encoded, episodes, mode, watch.signal);
    return episodes.map(({ labels }, index) => mean(labels.map((label, at) => Number(answers[index][at] === label))));
  }

  const together = await accuraciesWith('together');
  const alone = plan.shots > 1 ? await accuraciesWith('alone') : undefined;
  const score: RapsScore = {
    ...withInterval(together),
    ways: plan.ways,
    shots: plan.shots,
    episodes: plan.episodes,
    shortened: shortenedCount(relations),
    alone: alone && withInterval(alone),
  };
  const accuracies: EpisodeAccuracies = { together, alone };
  if (plan.none === undefined) return { score, accuracies };

  const probes = (await encoded.score(wider, 'alone', watch.signal)).map((queries, index) =>
    queries.map((scores, at) => probeQuery(scores, wider[index].labels[at])),
  );
  const threshold = plan.none === 'tune' ? tuneNoneThreshold(probes.flat()) : plan.none;
  for (const [name, share] of Object.entries(NONE_SHARES) as [NoneShare, number][]) {
    accuracies[name] = probes.map((own) => accuracyWithNone(own, threshold, share));
    score[name] = withInterval(accuracies[name]);
  }
  return { score: { ...score, none_threshold: threshold }, accuracies };
}

/** The likeliest relation of each query, by episode. The episodes must have one shape. */
export async function answerEpisodes(
  encoded: EncodedTexts,
  episodes: Episode[],
  mode: QueryMode,
  signal?: AbortSignal,
): Promise<number[][]> {
  return (await encoded.score(episodes, mode, signal)).map((queries) => queries.map(argMax));
}

/** Encodes a support set, and gives what finds each query's scores. They do not depend on the other queries. */
export async function createPredictor(
  model: Raps,
  relations: Relation[],
): Promise<(queries: Text[]) => Promise<Float32Array[]>> {
  const known = {
    support: relations.map((relation) => relation.sentences),
    relations: relations.flatMap((relation) => relation.text ?? []),
    labels: [],
  };
  const knownTexts = distinctTexts([{ ...known, queries: [] }]);
  const knownVectors = await model.encodeTexts(knownTexts);
  return async (queries) => {
    using encoded = new EncodedTexts(
      model.matcher,
      [...knownTexts, ...queries],
      [...knownVectors, ...(await model.encodeTexts(queries))],
    );
    const episodes = groupsWithin(queries, VECTORS_AT_ONCE, () => relations.length).map((group) => ({
      ...known,
      queries: group,
    }));
    const answers: Float32Array[][] = [];
    for (const episode of episodes) answers.push(...(await encoded.score([episode], 'alone')));
    return answers.flat();
  };
}

/** The normal interval of a mean. */
export function withInterval(accuracies: number[]): Accuracy {
  return { accuracy: mean(accuracies), ci95: 1.96 * Math.sqrt(varianceOfMean(accuracies)) };
}

export function shortenedCount(relations: Relation[]): number {
  return sum(relations.map(({ sentences }) => sentences.filter((sentence) => sentence.shortened).length));
}

export function describeScore(split: string, score: RapsScore): string {
  const percent = ({ accuracy, ci95 }: Accuracy): string =>
    `${(100 * accuracy).toFixed(2)}% ± ${(100 * ci95).toFixed(2)}`;
  const alone = score.alone ? `; each query alone ${percent(score.alone)}` : '';
  const { none_15, none_50 } = score;
  const none = none_15 && none_50 ? `; with 15% none ${percent(none_15)}, with 50% ${percent(none_50)}` : '';
  return `${split}, ${score.ways}-way ${score.shots}-shot: accuracy ${percent(score)}${alone}${none} (95% interval, ${score.episodes} episodes)`;
}
