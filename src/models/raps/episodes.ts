import type { RelationTraits } from '../../data/relations.ts';
import type { Random } from '../../engine/random.ts';
import { UserError } from '../../errors.ts';
import type { Sentence, Text } from './texts.ts';

export interface EpisodeShape {
  ways: number;
  /** With none, a relation is known by its text alone. */
  shots: number;
  /** For each relation. */
  queries: number;
}

export interface Relation extends RelationTraits {
  id: string;
  name: string;
  /** Absent where the model does not read relation texts. */
  text?: Text;
  /** The text without the description. */
  nameText?: Text;
  sentences: Sentence[];
}

export interface Episode {
  /** A list for each of the N relations. */
  support: Text[][];
  queries: Text[];
  /** N texts, or none. */
  relations: Text[];
  /** Each query's relation, from 0 to N − 1. */
  labels: number[];
  /** In training: other pairs of entities from the queries' sentences, which are taken to hold no relation. */
  otherPairs?: Text[];
}

export function sampleEpisode(relations: Relation[], { ways, shots, queries }: EpisodeShape, random: Random): Episode {
  const chosen = random.sample(relations, ways);
  const drawn = chosen.map((relation) => random.sample(relation.sentences, shots + queries));
  const episode = {
    support: drawn.map((sentences) => sentences.slice(0, shots)),
    queries: drawn.flatMap((sentences) => sentences.slice(shots)),
    relations: chosen.flatMap((relation) => relation.text ?? []),
    labels: chosen.flatMap((_, label) => new Array<number>(queries).fill(label)),
  };
  return shots > 0 ? episode : withoutExamples(episode);
}

/** Each relation's text stands in for each of its examples. */
export function withoutExamples(episode: Episode, copies = 1): Episode {
  return { ...episode, support: episode.relations.map((text) => new Array<Text>(copies).fill(text)) };
}

/** Each text once, however many of the episodes have it. */
export function distinctTexts(episodes: Episode[]): Text[] {
  const texts = new Set<Text>();
  for (const { support, queries, relations, otherPairs = [] } of episodes) {
    for (const list of [...support, queries, relations, otherPairs]) for (const text of list) texts.add(text);
  }
  return [...texts];
}

export function checkEpisodesFit(path: string, relations: Map<string, unknown[]>, shape: EpisodeShape): void {
  const { ways, shots, queries } = shape;
  if (relations.size < ways) {
    throw new UserError(`${path} has ${relations.size} relations, too few for ${ways} ways. Lower the number of ways.`);
  }
  const small = [...relations].filter(([, { length }]) => length < shots + queries);
  if (small.length === 0) return;
  const listed = small.slice(0, 10).map(([id, { length }]) => `relation "${id}" has ${length} instances`);
  throw new UserError(
    `${path}: ${listed.join(', ')}${small.length > 10 ? ', …' : ''}, and an episode needs ${shots + queries} ` +
      `(${shots} for support, ${queries} to query). Add instances, or lower the number of shots.`,
  );
}
