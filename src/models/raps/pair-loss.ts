// The loss of `negatives: pairs`. Each query must pick its relation in the right direction, and each relation must pick
// its query from all the pairs: the other queries, other pairs of their sentences, and all of these reversed.
import { crossEntropy } from '../../engine/losses.ts';
import { add, concat, swapAxes } from '../../engine/ops.ts';
import { floats, type HostArray, type Tensor } from '../../engine/tensor.ts';
import { collateEpisodes, type EpisodeRows } from './episode-rows.ts';
import { type Episode, withoutExamples } from './episodes.ts';
import type { EpisodeVectors, Matcher } from './matcher.ts';
import type { Text } from './texts.ts';

export interface PairBatch {
  rows: EpisodeRows;
  /** [views, pairs, 2 × ways] */
  targets: HostArray;
  /** [views, ways, 2 × pairs] */
  queryTargets: HostArray;
}

/** The same texts, and so the same encoding, ask three questions: as drawn, with roles exchanged, and without examples. */
function listViews(episode: Episode): Episode[] {
  const { support, queries, labels, relations, otherPairs = [] } = episode;
  const shots = support[0].length;
  const all = support.map((own, way) => [...own, ...queries.filter((_, at) => labels[at] === way)]);
  const exchanged = {
    ...episode,
    support: all.map((own) => own.slice(-shots)),
    queries: all.flatMap((own) => own.slice(0, -shots)),
  };
  const views = [episode, exchanged, ...(relations.length > 0 ? [withoutExamples(episode, shots)] : [])];
  return views.map((view) => ({ ...view, queries: [...view.queries, ...otherPairs] }));
}

/** There is room for `count` episodes. Spare ones have no share of the loss. */
export function collatePairs(episodes: Episode[], rows: Map<Text, number>, count: number): PairBatch {
  const views = episodes.flatMap(listViews);
  const viewCount = (count * views.length) / episodes.length;
  const [ways, pairs] = [views[0].support.length, views[0].queries.length];
  const [targets, queryTargets] = [0, 1].map(() => new Float32Array(viewCount * pairs * ways * 2));
  for (const [view, { labels }] of views.entries()) {
    const share = 1 / (2 * views.length * labels.length);
    for (const [query, way] of labels.entries()) {
      targets[(view * pairs + query) * 2 * ways + way] = share;
      queryTargets[(view * ways + way) * 2 * pairs + query] = share;
    }
  }
  return {
    rows: collateEpisodes(views, rows, viewCount),
    targets: floats(targets, [viewCount, pairs, 2 * ways]),
    queryTargets: floats(queryTargets, [viewCount, ways, 2 * pairs]),
  };
}

/** Symmetric InfoNCE: the mean of the cross-entropies over relations and over pairs. */
export function pairLoss(matcher: Matcher, views: EpisodeVectors, targets: Tensor, queryTargets: Tensor): Tensor {
  const directions = [matcher.logits(views, 'alone'), matcher.reversedLogits(views, 'alone')];
  return add(
    crossEntropy(concat(directions, 2), targets),
    crossEntropy(swapAxes(concat(directions, 1), 1, 2), queryTargets),
  );
}
