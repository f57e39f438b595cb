// From plain text to triples: sentences, their entities, and a relation or none for each pair.
import { groupsWithin } from '../collections.ts';
import { quoteNames } from '../data/columns.ts';
import type { Entity } from '../data/entities.ts';
import { labelKey, textKey } from '../data/labels.ts';
import { locateMentions } from '../data/mentions.ts';
import { locateSentences, type PlacedSentence } from '../data/sentences.ts';
import { UserError } from '../errors.ts';
import type { Extractor } from '../experiments/raps/extractor.ts';
import type { Relation } from '../models/raps/episodes.ts';
import { NONE } from '../models/raps/none.ts';
import type { SupportSet } from '../models/raps/support-set.ts';
import type { Extraction, Triple } from '../predictions.ts';
import { DEFAULT_ENTITY_MODEL, type EntityFinder, loadEntityModel } from './entity-finders.ts';
import { encodeSupport, QUERIES_AT_ONCE, type Sought, TRAIN_RECOMMENDED } from './relation-classifier.ts';

/** Pairs grow with the square of the entities, and what has more of them is a list rather than a sentence. */
export const MAX_ENTITIES = 20;
export const MAX_SENTENCE_LENGTH = 3000;

export interface SourceText {
  text: string;
  /** Spans of characters, where the text comes with its own. */
  entities?: Entity[];
}

/** Two entities of a sentence, in the order of the text. */
interface Pair {
  sentence: PlacedSentence;
  entities: [Entity, Entity];
}

export class TripleFinder implements Disposable {
  readonly counts = { sentences: 0, entities: 0, pairs: 0 };
  /** The types of all the entities so far. */
  readonly seenTypes = new Set<string>();
  private readonly extractor: Extractor;
  private readonly support: SupportSet;
  private entityFinder?: EntityFinder;

  private constructor(extractor: Extractor, support: SupportSet) {
    this.extractor = extractor;
    this.support = support;
  }

  /** Takes over `entityFinder`. Without one, the default model is loaded for the first text that has no spans. */
  static async create(extractor: Extractor, sought: Sought, entityFinder?: EntityFinder): Promise<TripleFinder> {
    if (!extractor.model.matcher.checksDirection || extractor.settings.none_threshold === undefined) {
      throw new UserError(`This model does not both read direction and answer "none". ${TRAIN_RECOMMENDED}`);
    }
    const finder = new TripleFinder(extractor, await encodeSupport(extractor, sought));
    if (entityFinder) finder.adopt(entityFinder);
    return finder;
  }

  /** The triples of each text, in the order of its sentences. */
  async extract(texts: SourceText[]): Promise<Extraction[]> {
    const byText = texts.map(({ text, entities }) => locateSentences(text, entities));
    const short = byText.flat().filter(({ text }) => text.length <= MAX_SENTENCE_LENGTH);
    await this.findEntities(short.filter(({ entities }) => !entities));
    const usable = new Set(short.filter(({ entities = [] }) => entities.length <= MAX_ENTITIES));

    const found = new Map<PlacedSentence, Triple[]>();
    const pairs = [...usable].flatMap((sentence) => this.listPairs(sentence));
    for (const group of groupsWithin(pairs, QUERIES_AT_ONCE, () => 1)) {
      for (const [index, triples] of (await this.judgePairs(group)).entries()) {
        found.getOrInsert(group[index].sentence, []).push(...triples);
      }
    }
    this.counts.sentences += usable.size;
    this.counts.pairs += pairs.length;
    return byText.map((sentences) => ({
      triples: sentences.flatMap((sentence) => dropDoubtful(dropRepeats(found.get(sentence) ?? []))),
      skipped: sentences.filter((sentence) => !usable.has(sentence)).map(({ text }) => text),
    }));
  }

  /** The types that relations ask for, and that are not among these. */
  findMissingTypes(types: Set<string>): string[] {
    const known = new Set([...types].map(labelKey));
    const asked = this.support.relations.flatMap(({ types }) => (types ? [...types.head, ...types.tail] : []));
    return [...new Set(asked)].filter((type) => !known.has(labelKey(type)));
  }

  [Symbol.dispose](): void {
    this.entityFinder?.[Symbol.dispose]();
  }

  private adopt(finder: EntityFinder): EntityFinder {
    const missing = this.findMissingTypes(finder.types);
    if (missing.length === 0) {
      this.entityFinder = finder;
      return finder;
    }
    finder[Symbol.dispose]();
    const types = quoteNames([...finder.types].filter(Boolean));
    throw new UserError(
      `The relations ask for entities of type ${quoteNames(missing)}, which ${finder.source} does not give. ` +
        `${types ? `Its types are ${types}` : 'It has no types'}. Correct head_type and tail_type.`,
    );
  }

  private async findEntities(sentences: PlacedSentence[]): Promise<void> {
    if (sentences.length === 0) return;
    const finder = this.entityFinder ?? this.adopt(await loadEntityModel(DEFAULT_ENTITY_MODEL, this.extractor.isInt8));
    const found = await finder.find(sentences.map(({ text }) => text));
    for (const [index, sentence] of sentences.entries()) sentence.entities = found[index];
  }

  /** Leaves out pairs that overlap, that name one thing twice, or whose types suit no relation. */
  private listPairs(sentence: PlacedSentence): Pair[] {
    const { entities = [] } = sentence;
    this.counts.entities += entities.length;
    for (const { type } of entities) this.seenTypes.add(type);
    const keys = entities.map((entity) => textKey(readName(sentence, entity)));
    return entities.flatMap((first, at) =>
      entities
        .filter((second, other) => first.end <= second.start && keys[at] !== keys[other])
        .filter((second) => this.canRelate(first, second) || this.canRelate(second, first))
        .map((second): Pair => ({ sentence, entities: [first, second] })),
    );
  }

  private canRelate(head: Entity, tail: Entity): boolean {
    return this.support.relations.some((relation) => relation.id !== NONE && fitsTypes(relation, head, tail));
  }

  /** A pair is encoded once, and judged in both directions. */
  private async judgePairs(pairs: Pair[]): Promise<Triple[][]> {
    const { texts, model } = this.extractor;
    const vectors = await model.encodeTexts(
      pairs.map(({ sentence, entities }) => texts.sentence(locateMentions(sentence.text, ...entities, '').instance)),
    );
    const queries = pairs
      .flatMap(({ entities: [first, second] }, pair) => [
        { pair, head: first, tail: second, vector: vectors[pair] },
        { pair, head: second, tail: first, vector: swapHalves(vectors[pair]) },
      ])
      .filter(({ head, tail }) => this.canRelate(head, tail));
    const verdicts = await this.support.judge(
      queries.map(({ vector }) => vector),
      (at, relation, isReversed) => {
        const { head, tail } = queries[at];
        return isReversed ? fitsTypes(relation, tail, head) : fitsTypes(relation, head, tail);
      },
    );
    const triples = pairs.map((): Triple[] => []);
    for (const [at, { best, objection, score }] of verdicts.entries()) {
      const { pair, head, tail } = queries[at];
      const { id } = this.support.relations[best];
      if (!objection && id !== NONE) triples[pair].push(makeTriple(pairs[pair].sentence, head, id, tail, score));
    }
    return triples;
  }
}

function fitsTypes({ types }: Relation, head: Entity, tail: Entity): boolean {
  const fits = (allowed: string[], { type }: Entity): boolean =>
    allowed.length === 0 || allowed.some((each) => labelKey(each) === labelKey(type));
  return !types || (fits(types.head, head) && fits(types.tail, tail));
}

/** With `entities: brackets`, this is the vector of the reversed pair. */
function swapHalves(vector: Float32Array): Float32Array {
  const swapped = new Float32Array(vector.length);
  swapped.set(vector.subarray(vector.length / 2));
  swapped.set(vector.subarray(0, vector.length / 2), vector.length / 2);
  return swapped;
}

function readName({ text }: PlacedSentence, { start, end }: Entity): string {
  return [...text].slice(start, end).join('');
}

function makeTriple(sentence: PlacedSentence, head: Entity, relation: string, tail: Entity, score: number): Triple {
  return {
    head: readName(sentence, head),
    relation,
    tail: readName(sentence, tail),
    score,
    sentence: sentence.text,
    sentence_start: sentence.start,
    head_start: head.start,
    tail_start: tail.start,
    head_type: head.type,
    tail_type: tail.type,
  };
}

/** A sentence gives a relation between two names once: at the mentions, and in the direction, that score best. */
function dropRepeats(triples: Triple[]): Triple[] {
  const toKey = (triple: Triple): string => JSON.stringify([triple.relation, ...listNames(triple)]);
  return [...Map.groupBy(triples, toKey).values()].map((same) =>
    same.reduce((best, each) => (each.score > best.score ? each : best)),
  );
}

/**
 * The words that state a relation lift every pair of their sentence, and about one pair holds it. So where n pairs are
 * given a relation, each but the best needs odds of n to 1.
 */
export function dropDoubtful(triples: Triple[]): Triple[] {
  const { size } = new Set(triples.map((triple) => JSON.stringify(listNames(triple))));
  const least = Math.min(size / (size + 1), Math.max(...triples.map(({ score }) => score)));
  return triples.filter(({ score }) => score >= least);
}

function listNames({ head, tail }: Triple): string[] {
  return [head, tail].map(textKey).sort();
}
