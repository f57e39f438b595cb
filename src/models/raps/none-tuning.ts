// Tries the rule for "none" on episodes, and sets it on validation's.
import { mean, range } from '../../collections.ts';
import type { EncodedTexts } from './encoded-texts.ts';
import { type Episode, withoutExamples } from './episodes.ts';
import type { Matcher } from './matcher.ts';
import {
  averageByRelation,
  measureBackground,
  NONE_SHARES,
  type NoneRule,
  type Probe,
  probeQuery,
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
  async function probe(asked: Episode[], scales?: number[][]): Promise<Probe[][]> {
    const scores = await encoded.score(asked, 'alone', signal);
    const reversed = matcher.checksDirection ? await encoded.score(asked, 'reversed', signal) : undefined;
    return asked.map(({ labels }, index) =>
      labels.map((label, at) =>
        probeQuery(scores[index][at], label, { reversed: reversed?.[index][at], scales: scales?.[index] }),
      ),
    );
  }

  const adapts = given === 'tune' ? matcher.variant.scores === 'distance' : given.none_background !== undefined;
  const backgrounds = adapts ? await measureBackgrounds(encoded, episodes, signal) : undefined;
  const usual = given === 'tune' ? backgrounds && mean(backgrounds.flat()) : given.none_background;
  const scales = backgrounds?.map((own) => own.map((each) => scaleForSupport(each, own.length - 1, usual)));
  const probes = await probe(episodes, scales);
  if (given !== 'tune') return { rule: given, probes };

  // A model for raw text meets more pairs without a relation than with one.
  const share = matcher.checksDirection ? NONE_SHARES.none_50 : undefined;
  const described = matcher.usesRelations ? await probe(episodes.map((each) => withoutExamples(each))) : undefined;
  const rule = {
    none_threshold: tuneNoneThreshold(probes.flat(), share),
    none_background: usual,
    none_threshold_no_examples: described && tuneNoneThreshold(described.flat(), share),
  };
  return { rule, probes };
}

/** For each episode, the background of its support set when each relation in turn is left out. */
async function measureBackgrounds(
  encoded: EncodedTexts,
  episodes: Episode[],
  signal?: AbortSignal,
): Promise<number[][]> {
  const asked = episodes.map((episode) => ({ ...episode, queries: episode.support.flat() }));
  return (await encoded.score(asked, 'alone', signal)).map((scores, index) => {
    const cross = averageByRelation(scores, episodes[index].support);
    const ways = range(cross.length);
    return ways.map((left) => measureBackground(cross, ways.toSpliced(left, 1)));
  });
}
