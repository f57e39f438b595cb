import { argMax, groupsWithin, mean, range, rowsOf, sum, varianceOfMean } from '../../collections.ts';
import { softmax } from '../../engine/activations.ts';
import { Random } from '../../engine/random.ts';
import { read } from '../../engine/tensors.ts';
import { ExplainedError } from '../../errors.ts';
import { breathe, type Watch } from '../encoder/inference.ts';
import { type Episode, type EpisodeShape, type Relation, sampleEpisode, textsOf } from './episodes.ts';
import type { QueryMode } from './matcher.ts';
import { EncodedTexts, type Raps } from './model.ts';
import type { Text } from './texts.ts';

export interface Accuracy {
  accuracy: number;
  /** Half the width of the 95% interval, over episodes. */
  ci95: number;
}

export interface RapsScore extends Accuracy {
  ways: number;
  shots: number;
  episodes: number;
  /** Sentences of the file that did not fit `max_length`. */
  shortened: number;
  /** With more than one shot: the same episodes with each query taken alone. */
  alone?: Accuracy;
}

/** The accuracy on each episode. */
export interface EpisodeAccuracies {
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
}

/** Bounds the vectors that matching holds at once. */
const VECTORS_AT_ONCE = 4096;

export async function evaluate(
  model: Raps,
  relations: Relation[],
  plan: EvaluationPlan,
  watch: Watch,
): Promise<ScoredEpisodes> {
  const episodes = range(plan.episodes).map((index) =>
    sampleEpisode(relations, plan, new Random(plan.seed, 'evaluation', index)),
  );
  using encoded = await model.encodeAll(episodes.flatMap(textsOf), watch);

  async function accuraciesWith(mode: QueryMode): Promise<number[]> {
    const answers = await answersTo(model, encoded, episodes, mode, watch.signal);
    return episodes.map(({ labels }, index) => mean(labels.map((label, at) => Number(answers[index][at] === label))));
  }

  const together = await accuraciesWith('together');
  const alone = plan.shots > 1 ? await accuraciesWith('alone') : undefined;
  const score = {
    ...withInterval(together),
    ways: plan.ways,
    shots: plan.shots,
    episodes: plan.episodes,
    shortened: shortenedCount(relations),
    alone: alone && withInterval(alone),
  };
  return { score, accuracies: { together, alone } };
}

/** The likeliest relation of each query, by episode. The episodes must have one shape. */
export async function answersTo(
  model: Raps,
  encoded: EncodedTexts,
  episodes: Episode[],
  mode: QueryMode,
  signal?: AbortSignal,
): Promise<number[][]> {
  const answers: number[][] = [];
  for (const group of groupsWithin(episodes, VECTORS_AT_ONCE, vectorsHeld)) {
    await breathe(signal);
    for (const queries of await probabilities(model, encoded, group, mode)) answers.push(queries.map(argMax));
  }
  return answers;
}

/** Encodes a support set, and gives what finds each query's probabilities. They do not depend on the other queries. */
export async function predictorOf(
  model: Raps,
  relations: Relation[],
): Promise<(queries: Text[]) => Promise<Float32Array[]>> {
  const known = {
    support: relations.map((relation) => relation.sentences),
    relations: relations.flatMap((relation) => relation.text ?? []),
    labels: [],
  };
  const knownTexts = textsOf({ ...known, queries: [] });
  const knownVectors = await model.vectorsOf(knownTexts);
  return async (queries) => {
    using encoded = EncodedTexts.of(
      [...knownTexts, ...queries],
      [...knownVectors, ...(await model.vectorsOf(queries))],
    );
    const answers: Float32Array[][] = [];
    for (const group of groupsWithin(queries, VECTORS_AT_ONCE, () => relations.length)) {
      answers.push(...(await probabilities(model, encoded, [{ ...known, queries: group }], 'alone')));
    }
    return answers.flat();
  };
}

/** Indexed by episode, query and relation. */
async function probabilities(
  model: Raps,
  encoded: EncodedTexts,
  episodes: Episode[],
  mode: QueryMode,
): Promise<Float32Array[][]> {
  const values = await read(() => softmax(model.matcher.logits(encoded.arrange(episodes), mode)));
  if (values.some(Number.isNaN))
    throw new ExplainedError('The model gives scores that are not numbers: its weights have diverged.');
  return rowsOf(values, episodes.length).map((episode) => rowsOf(episode, episodes[0].queries.length));
}

function vectorsHeld({ support, queries }: Episode): number {
  return support.length * (support[0].length + queries.length);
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
  return `${split}, ${score.ways}-way ${score.shots}-shot: accuracy ${percent(score)}${alone} (95% interval, ${score.episodes} episodes)`;
}
