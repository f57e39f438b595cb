// The episodes of a training step.
import { range } from '../../collections.ts';
import type { RapsConfig } from '../../config/raps.ts';
import type { Instance, Span } from '../../data/mentions.ts';
import { Random } from '../../engine/random.ts';
import { type Episode, type EpisodeShape, type Relation, sampleEpisode } from '../../models/raps/episodes.ts';
import type { Sentence, TextMaker } from '../../models/raps/texts.ts';
import { makeUpRelations } from './made-up.ts';

/** With `negatives: pairs`, the share of an episode's real relations whose query gives another pair. */
const OTHER_PAIR_SHARE = 0.3;

/** With the batch as negatives, its episodes are drawn as one, so that each query is told from all their relations. */
export function findBatchShape(
  { episodes, model, training }: RapsConfig,
  relations: Relation[],
): EpisodeShape & { count: number } {
  if (model.negatives === 'episode') return { ...episodes, count: training.batch_size };
  return { ...episodes, ways: Math.min(relations.length, episodes.ways * training.batch_size), count: 1 };
}

export function sampleBatch(
  config: RapsConfig,
  texts: TextMaker,
  relations: Relation[],
  step: number,
  seed: number,
): Episode[] {
  const { description_dropout, made_up_relations, negatives, fusion } = config.model;
  const random = new Random(seed, 'episodes', step);
  const shape = findBatchShape(config, relations);
  const drops = new Random(seed, 'descriptions', step);
  const read = relations.map((each) =>
    drops.uniform() < description_dropout ? { ...each, text: each.nameText } : each,
  );

  function addMadeUp(episode: Episode): Episode {
    const drawTwo = (): Instance[] =>
      random.sample(random.pick(relations).sentences, 2).map(({ instance }) => instance);
    for (const { name, instances } of makeUpRelations(
      made_up_relations,
      shape.shots + shape.queries,
      drawTwo,
      random,
    )) {
      const sentences = instances.map((instance) => texts.sentence(instance));
      episode.labels.push(...new Array<number>(shape.queries).fill(episode.support.length));
      episode.support.push(sentences.slice(0, shape.shots));
      episode.queries.push(...sentences.slice(shape.shots));
      if (fusion !== 'none') episode.relations.push(texts.relation({ name, description: '' }));
    }
    return episode;
  }

  return range(shape.count).map(() => {
    const episode = sampleEpisode(read, shape, random);
    if (negatives === 'pairs') {
      // A sentence without a third name gives a poorer negative, so it comes last.
      const sources = (episode.queries as Sentence[])
        .map(({ instance }) => instance)
        .sort((a, b) => Number(findOtherNames(a).length === 0) - Number(findOtherNames(b).length === 0))
        .slice(0, Math.ceil(OTHER_PAIR_SHARE * shape.ways));
      episode.otherPairs = sources.map((instance) => texts.sentence(drawOtherPair(instance, random)));
    }
    return addMadeUp(episode);
  });
}

/** Puts another name in the place of one entity; or else any other word; or else reverses the pair. */
export function drawOtherPair(instance: Instance, random: Random): Instance {
  const { tokens, head, tail } = instance;
  const words = tokens.map((_, start) => ({ start, end: start + 1 })).filter((word) => isApart(word, instance));
  const choices = [findOtherNames(instance), words].find(({ length }) => length > 0);
  if (!choices) return { tokens, head: tail, tail: head };
  return { ...instance, [random.pick(['head', 'tail'])]: random.pick(choices) };
}

/** Runs of capitalised words after the first word. */
function findOtherNames(instance: Instance): Span[] {
  const capitals = instance.tokens.map((token, index) => (index > 0 && /^\p{Lu}/u.test(token) ? 'X' : ' ')).join('');
  return [...capitals.matchAll(/X+/g)]
    .map(({ 0: run, index }) => ({ start: index, end: index + run.length }))
    .filter((span) => isApart(span, instance));
}

/** A span that touches an entity may be part of its name. */
function isApart({ start, end }: Span, { head, tail }: Instance): boolean {
  return [head, tail].every((entity) => end < entity.start || start > entity.end);
}
