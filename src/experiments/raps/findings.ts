import { sum } from '../../collections.ts';
import { labelKey } from '../../data/labels.ts';
import type { Relation } from '../../models/raps/episodes.ts';
import { shortenedCount } from '../../models/raps/evaluation.ts';
import { type Findings, nearDuplicates, sharedBetween, truncationWarnings, warning } from '../data-warnings.ts';
import { namedSplits, type Splits } from '../splitting.ts';
import type { NamedSet } from './data.ts';

/** Comparing names takes time in the square of their number. */
const MAX_NAMES_COMPARED = 5000;

export function listSpellingWarnings(ids: string[]): string[] {
  const alike = nearDuplicates(ids.slice(0, MAX_NAMES_COMPARED));
  return warning('Relations that are spelt alike', alike, 'If two are one relation, correct the file.');
}

export function relationFindings(sets: Splits<NamedSet>, prepared: Splits<Relation[]>, maxLength: number): Findings {
  const splits = Object.fromEntries(
    namedSplits(prepared).map(([name, relations]) => {
      const rows = sum(relations.map(({ sentences }) => sentences.length));
      return [name, { rows, truncated: shortenedCount(relations) / rows }];
    }),
  );
  const ids = [...new Set(namedSplits(sets).flatMap(([, { instances }]) => [...instances.keys()]))];
  const countsOf = (id: string): Record<string, number> =>
    Object.fromEntries(namedSplits(sets).map(([name, { instances }]) => [name, instances.get(id)?.length ?? 0]));
  const sentencesOf = ({ instances }: NamedSet): string[] =>
    [...instances.values()].flat().map(({ tokens }) => labelKey(tokens.join(' ')));
  return {
    splits,
    counts: Object.fromEntries(ids.map((id) => [id, countsOf(id)])),
    warnings: [
      ...listSpellingWarnings(ids),
      ...sharedBetween(sets, 'Relations', ({ instances }) => [...instances.keys()].map(labelKey)),
      ...sharedBetween(sets, 'Sentences', sentencesOf),
      ...truncationWarnings(splits, maxLength),
    ],
  };
}
