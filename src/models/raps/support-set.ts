// A fixed support set, which answers any number of queries. No answer depends on the other queries.
import { argMax, groupsWithin, range, sum } from '../../collections.ts';
import { EncodedTexts, type ScoringMode, VECTORS_AT_ONCE } from './encoded-texts.ts';
import { distinctTexts, type Episode, type Relation, withoutExamples } from './episodes.ts';
import type { Raps } from './model.ts';
import {
  averageByRelation,
  type CrossScores,
  findDirectionMargins,
  measureSpread,
  NONE,
  type NoneRule,
  scaleForSupport,
  scoreReversal,
} from './none.ts';
import type { Text } from './texts.ts';

export interface Verdict {
  /** The likeliest relation. */
  best: number;
  /** Given that one of the relations holds. */
  probabilities: number[];
  /** Why the best relation is not given, if it is not. */
  objection?: 'threshold' | 'direction' | 'example';
  /** The probability of the best relation, when "none" competes too. It is 0 where that is `none` itself. */
  score: number;
}

/** Whether a relation can hold for a query, as it stands or reversed. */
export type Allowance = (query: number, relation: Relation, isReversed: boolean) => boolean;

export class SupportSet {
  readonly relations: Relation[];
  private readonly model: Raps;
  private readonly episode: Episode;
  private readonly vectors: Map<Text, Float32Array>;
  private threshold?: number;
  private margins?: number[][];

  private constructor(model: Raps, relations: Relation[], episode: Episode, vectors: Map<Text, Float32Array>) {
    this.model = model;
    this.relations = relations;
    this.episode = episode;
    this.vectors = vectors;
  }

  /** A relation without examples is known by its text. Without a `rule`, every query gets a relation. */
  static async encode(model: Raps, relations: Relation[], rule?: NoneRule): Promise<SupportSet> {
    const episode = {
      support: relations.map(({ sentences, text }) => (sentences.length > 0 ? sentences : [text as Text])),
      relations: relations.flatMap(({ text }) => text ?? []),
      queries: [],
      labels: [],
    };
    const texts = distinctTexts([episode]);
    const vectors = await model.encodeTexts(texts);
    const set = new SupportSet(model, relations, episode, new Map(texts.map((text, row) => [text, vectors[row]])));
    if (rule) await set.adopt(rule);
    return set;
  }

  /** `isAllowed` must leave each query at least one relation. */
  async judge(queries: Float32Array[], isAllowed: Allowance = () => true): Promise<Verdict[]> {
    const forward = await this.score(queries, 'alone');
    const reversed = this.model.matcher.checksDirection ? await this.score(queries, 'reversed') : undefined;
    return queries.map((query, at) => {
      const scores = this.relations.map((relation, way) => {
        if (!isAllowed(at, relation, false)) return -Infinity;
        return reversed && relation.symmetric ? Math.max(forward[at][way], reversed[at][way]) : forward[at][way];
      });
      // A symmetric relation has had its say in both directions.
      const rivals = this.relations.map((relation, way) =>
        reversed && relation.id !== NONE && !relation.symmetric && isAllowed(at, relation, true)
          ? reversed[at][way]
          : -Infinity,
      );
      const best = argMax(scores);
      const odds = scores.map((score) => Math.exp(score - scores[best]));
      const total = sum(odds);
      const leads = this.threshold === undefined ? [] : this.listLeads(query, best, scores[best], rivals);
      return {
        best,
        probabilities: odds.map((each) => each / total),
        objection: leads.find(([, lead]) => lead > 0)?.[0],
        score:
          this.relations[best].id === NONE ? 0 : 1 / (total + Math.exp(Math.max(...leads.map(([, lead]) => lead)))),
      };
    });
  }

  /** For each reason to answer "none", how many logits it is ahead of the best relation. */
  private listLeads(
    query: Float32Array,
    best: number,
    score: number,
    reversed: number[],
  ): [Verdict['objection'], number][] {
    const leads: [Verdict['objection'], number][] = [['threshold', (this.threshold as number) - score]];
    const none = this.relations.findIndex(({ id }) => id === NONE);
    if (!this.margins || best === none) return leads;
    leads.push(['direction', scoreReversal(reversed, this.margins[best]) - score]);
    // Examples of "none" have little in common, so each counts for itself, against the relation's nearest example.
    if (none >= 0) leads.push(['example', this.scoreNearest(query, none) - this.scoreNearest(query, best)]);
    return leads;
  }

  /** −½‖q − s‖² for the nearest of a relation's examples. */
  private scoreNearest(query: Float32Array, way: number): number {
    let least = Infinity;
    for (const example of this.listExamples(way)) {
      let total = 0;
      for (let at = 0; at < query.length && total < least; at++) total += (example[at] - query[at]) ** 2;
      least = Math.min(least, total);
    }
    return -least / 2;
  }

  private listExamples(way: number): Float32Array[] {
    return this.episode.support[way].map((text) => this.vectors.get(text) as Float32Array);
  }

  /** Fits validation's rule to these examples. */
  private async adopt(rule: NoneRule): Promise<void> {
    const all = range(this.relations.length);
    const examples = all.flatMap((way) => this.listExamples(way));
    const scoreExamples = async (mode: ScoringMode, episode?: Episode): Promise<CrossScores> =>
      averageByRelation(await this.score(examples, mode, episode), this.episode.support);
    const cross = await scoreExamples('alone');
    const described = rule.none_fit ? await scoreExamples('alone', withoutExamples(this.episode)) : undefined;
    const ways = all.filter((way) => this.relations[way].id !== NONE);
    this.threshold = rule.none_threshold * scaleForSupport(measureSpread({ cross, described }, ways), rule);
    if (this.model.matcher.checksDirection) this.margins = findDirectionMargins(cross, await scoreExamples('reversed'));
  }

  private async score(vectors: Float32Array[], mode: ScoringMode, episode = this.episode): Promise<Float32Array[]> {
    // A text serves only as the key to its vector.
    const queries = vectors.map((): Text => ({ ids: [], halves: [[], []] }));
    const texts = [...this.vectors.keys(), ...queries];
    using encoded = new EncodedTexts(this.model.matcher, texts, [...this.vectors.values(), ...vectors]);
    const scores: Float32Array[] = [];
    for (const group of groupsWithin(queries, VECTORS_AT_ONCE, () => this.relations.length)) {
      scores.push(...(await encoded.score([{ ...episode, queries: group }], mode))[0]);
    }
    return scores;
  }
}
