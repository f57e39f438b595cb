// Tries the rule for "none" on episodes, and sets it on validation's.
import { mean, range } from '../../collections.ts';
import type { EncodedTexts, ScoringMode } from './encoded-texts.ts';
import { type Episode, withoutExamples } from './episodes.ts';
import type { Matcher } from './matcher.ts';
import {
  averageByRelation,
  type CrossScores,
  findDirectionMargins,
  measureSpread,
  NONE_SHARES,
  type NoneRule,
  type Probe,
  type ProbeOptions,
  probeQuery,
  type Spread,
  scaleForSupport,
  tuneNoneThreshold,
} from './none.ts';

/** Each episode has one relation more than its queries are asked about. Gives each episode's probes. */
export async function probeEpisodes(
  matcher: Matcher,
  encoded: EncodedTexts,
  episodes: Episode[],
  given: NoneRule | 'tune',
  signal?: AbortSignal,
): Promise<{ rule: NoneRule; probes: Probe[][] }> {
  /** Scores each episode's own examples, for its relations or for their texts alone. */
  async function scoreExamples(drawn: Episode[], mode: ScoringMode, by = drawn): Promise<CrossScores[]> {
    const asked = by.map((episode, at) => ({ ...episode, queries: drawn[at].support.flat() }));
    return (await encoded.score(asked, mode, signal)).map((own, at) => averageByRelation(own, drawn[at].support));
  }

  async function listDirections(asked: Episode[]): Promise<ProbeOptions['direction'][][]> {
    const [crosses, reversedCrosses] = [await scoreExamples(asked, 'alone'), await scoreExamples(asked, 'reversed')];
    return (await encoded.score(asked, 'reversed', signal)).map((queries, at) => {
      const margins = findDirectionMargins(crosses[at], reversedCrosses[at]);
      return queries.map((reversed) => ({ reversed, margins }));
    });
  }

  async function probe(asked: Episode[], scales?: number[][]): Promise<Probe[][]> {
    const scores = await encoded.score(asked, 'alone', signal);
    const directions = matcher.checksDirection ? await listDirections(asked) : undefined;
    return asked.map(({ labels }, index) =>
      labels.map((label, at) =>
        probeQuery(scores[index][at], label, { direction: directions?.[index][at], scales: scales?.[index] }),
      ),
    );
  }

  /** For each episode, the spread of its support set when each relation in turn is left out. */
  async function measureSpreads(): Promise<Spread[][]> {
    const described = textsAlone && (await scoreExamples(episodes, 'alone', textsAlone));
    return (await scoreExamples(episodes, 'alone')).map((cross, at) => {
      const ways = range(cross.length);
      return ways.map((left) => measureSpread({ cross, described: described?.[at] }, ways.toSpliced(left, 1)));
    });
  }

  const textsAlone = matcher.usesRelations ? episodes.map((each) => withoutExamples(each)) : undefined;
  const adapts = given === 'tune' ? matcher.variant.scores === 'distance' : given.none_background !== undefined;
  const spreads = adapts ? await measureSpreads() : undefined;
  const usual = given === 'tune' ? averageSpreads(spreads?.flat()) : given;
  const scales = spreads?.map((own) => own.map((each) => scaleForSupport(each, usual)));
  const probes = await probe(episodes, scales);
  if (given !== 'tune') return { rule: given, probes };

  // A model for raw text meets more pairs without a relation than with one.
  const share = matcher.checksDirection ? NONE_SHARES.none_50 : undefined;
  const described = textsAlone && (await probe(textsAlone));
  const rule = {
    none_threshold: tuneNoneThreshold(probes.flat(), share),
    ...usual,
    none_threshold_no_examples: described && tuneNoneThreshold(described.flat(), share),
  };
  return { rule, probes };
}

function averageSpreads(spreads: Spread[] = []): Pick<NoneRule, 'none_background' | 'none_fit'> {
  const average = (part: keyof Spread): number | undefined => {
    const values = spreads.flatMap((spread) => spread[part] ?? []);
    return values.length > 0 ? mean(values) : undefined;
  };
  return { none_background: average('background'), none_fit: average('fit') };
}
