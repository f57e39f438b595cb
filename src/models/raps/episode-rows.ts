// Episodes as indices into a matrix that has a row for each text.
import { MASKED } from '../../engine/activations.ts';
import { gatherRows, reshape } from '../../engine/ops.ts';
import type { OnDevice } from '../../engine/program.ts';
import { floats, type HostArray, integers, type Tensor } from '../../engine/tensor.ts';
import type { Episode } from './episodes.ts';
import type { EpisodeVectors } from './matcher.ts';
import type { Text } from './texts.ts';

export interface EpisodeRows {
  support: HostArray;
  /** [E, N, 1, K]: MASKED where a relation has fewer than K instances, else 0. */
  padding: HostArray;
  queries: HostArray;
  relations?: HostArray;
}

/**
 * The episodes must have the same numbers of relations and of queries. Support sets may be uneven. Spare places, and
 * spare episodes up to `count`, name row 0.
 */
export function collateEpisodes(episodes: Episode[], rows: Map<Text, number>, count = episodes.length): EpisodeRows {
  function index(lists: Text[][], listCount: number, length: number): HostArray {
    const indices = new Int32Array(listCount * length);
    lists.forEach((texts, list) => {
      for (let at = 0; at < texts.length; at++) indices[list * length + at] = rows.get(texts[at]) as number;
    });
    return integers(indices);
  }
  const [{ support, queries, relations }] = episodes;
  const sets = episodes.flatMap((episode) => episode.support);
  const shots = sets.reduce((most, set) => Math.max(most, set.length), 0);
  const padding = new Float32Array(count * support.length * shots);
  for (const [set, { length }] of sets.entries()) padding.fill(MASKED, set * shots + length, (set + 1) * shots);
  const all = (part: 'queries' | 'relations'): Text[][] => episodes.map((episode) => episode[part]);
  return {
    support: index(sets, count * support.length, shots),
    padding: floats(padding, [count, support.length, 1, shots]),
    queries: index(all('queries'), count, queries.length),
    relations: relations.length > 0 ? index(all('relations'), count, relations.length) : undefined,
  };
}

export function gatherEpisodes(
  vectors: Tensor,
  { support, padding, queries, relations }: OnDevice<EpisodeRows>,
): EpisodeVectors {
  const [E, N, , K] = padding.shape;
  const D = vectors.shape[1];
  return {
    support: { vectors: reshape(gatherRows(vectors, support), [E, N, K, D]), padding },
    queries: reshape(gatherRows(vectors, queries), [E, -1, D]),
    relations: relations && reshape(gatherRows(vectors, relations), [E, N, 1, D]),
  };
}
