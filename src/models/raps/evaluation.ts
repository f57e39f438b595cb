import { argMax, mean, range, sum } from '../../collections.ts';
import { Random } from '../../engine/random.ts';
import type { Watch } from '../encoder/batches.ts';
import { EncodedTexts } from './encoded-texts.ts';
import { type Episode, type EpisodeShape, type Relation, sampleEpisode } from './episodes.ts';
import { type Draw, estimateAccuracy } from './intervals.ts';
import type { QueryMode } from './matcher.ts';
import type { Raps } from './model.ts';
import { accuracyWithNone, forNoExamples, NONE_SHARES, type NoneRule, type NoneShare } from './none.ts';
import { probeEpisodes } from './none-tuning.ts';
import type { Text } from './texts.ts';

export interface Accuracy {
  accuracy: number;
  /** The longer side of the 95% interval, which counts both the episodes and the distinct sentences. */
  ci95: number;
}

export interface RapsScore extends Accuracy, Partial<Record<NoneShare, Accuracy>>, Partial<NoneRule> {
  ways: number;
  shots: number;
  episodes: number;
  /** The distinct sentences in those episodes. Runs of version 0.1.0 did not count them. */
  sentences?: number;
  /** Sentences of the file that did not fit `max_length`. */
  shortened: number;
  /** With more than one shot: the same episodes with each query taken alone. */
  alone?: Accuracy;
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
  /** The rule for "none". Only validation may ask for it to be tuned. */
  none?: NoneRule | 'tune';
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
  const none = plan.shots === 0 && plan.none !== 'tune' ? forNoExamples(plan.none) : plan.none;
  const episodes = draw('evaluation', plan.ways);
  const wider = none ? draw('none', Math.min(plan.ways + 1, relations.length)) : [];
  using encoded = await EncodedTexts.forEpisodes(model, [...episodes, ...wider], watch);

  async function accuraciesWith(mode: QueryMode): Promise<number[]> {
    const answers = await answerEpisodes(encoded, episodes, mode, watch.signal);
    return episodes.map(({ labels }, index) => mean(labels.map((label, at) => Number(answers[index][at] === label))));
  }

  const together = await accuraciesWith('together');
  const alone = plan.shots > 1 ? await accuraciesWith('alone') : undefined;
  const draws = listDraws(episodes, relations, plan.shots);
  const score: RapsScore = {
    ...withInterval(draws, together),
    ways: plan.ways,
    shots: plan.shots,
    episodes: plan.episodes,
    sentences: new Set(draws.flat().flatMap(({ support, queries }) => [...support, ...queries])).size,
    shortened: shortenedCount(relations),
    alone: alone && withInterval(draws, alone),
  };
  const accuracies: EpisodeAccuracies = { together, alone };
  if (!none) return { score, accuracies };

  const { rule, probes } = await probeEpisodes(model.matcher, encoded, wider, none, watch.signal);
  const widerDraws = listDraws(wider, relations, plan.shots);
  for (const [name, share] of Object.entries(NONE_SHARES) as [NoneShare, number][]) {
    accuracies[name] = probes.map((own) => accuracyWithNone(own, rule.none_threshold, share));
    score[name] = withInterval(widerDraws, accuracies[name]);
  }
  return { score: { ...score, ...rule }, accuracies };
}

function listDraws(episodes: Episode[], relations: Relation[], shots: number): Draw[][] {
  const owners = new Map<Text, string>(relations.flatMap(({ id, sentences }) => sentences.map((each) => [each, id])));
  return episodes.map(({ support, queries, labels }) =>
    support.map((own, way) => {
      const asked = queries.filter((_, at) => labels[at] === way);
      return { relation: owners.get(asked[0]), support: own.slice(0, shots), queries: asked };
    }),
  );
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

function withInterval(draws: Draw[][], accuracies: number[]): Accuracy {
  const { value, low, high } = estimateAccuracy(draws, accuracies);
  return { accuracy: value, ci95: Math.max(value - low, high - value) };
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
  const sample = `${score.episodes} episodes${score.sentences ? ` of ${score.sentences} sentences` : ''}`;
  return `${split}, ${score.ways}-way ${score.shots}-shot: accuracy ${percent(score)}${alone}${none} (95% interval, ${sample})`;
}
