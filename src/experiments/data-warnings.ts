// What `check` reports of the data, and training warns of before its first step.
import { distance } from 'fastest-levenshtein';
import { labelKey } from '../data/labels.ts';
import { notice } from '../progress.ts';
import { namedSplits, type Splits } from './splitting.ts';

export interface SplitFigures {
  rows: number;
  /** The share of texts that are longer than `max_length`. */
  truncated: number;
}

export interface Findings {
  splits: Record<string, SplitFigures>;
  /** Rows by label or relation, and by split. */
  counts: Record<string, Record<string, number>>;
  warnings: string[];
}

const MAX_EXAMPLES = 5;
const TRUNCATED_SHARE_TO_WARN = 0.1;

export function warnOf({ warnings }: Findings): void {
  for (const warning of warnings) notice(`Warning: ${warning}`);
}

/** No warning if there are no `items`. */
export function warning(what: string, items: string[], remedy: string): string[] {
  const more = items.length > MAX_EXAMPLES ? ', …' : '';
  return items.length > 0
    ? [`${what} (${items.length}): ${items.slice(0, MAX_EXAMPLES).join(', ')}${more}. ${remedy}`]
    : [];
}

export function quoted(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

/** Warns of keys that two splits have in common. */
export function sharedBetween<Part>(splits: Splits<Part>, noun: string, keysOf: (part: Part) => string[]): string[] {
  const keys = namedSplits(splits).map(([name, part]) => ({ name, own: new Set(keysOf(part).filter(Boolean)) }));
  return keys.flatMap((later, index) =>
    keys.slice(0, index).flatMap((earlier) => {
      const shared = [...later.own].filter((key) => earlier.own.has(key)).map(quoted);
      return warning(`${noun} in both ${earlier.name} and ${later.name}`, shared, 'Scores will be too high.');
    }),
  );
}

/** Pairs of names that differ by a slip or two of the pen. Names that differ in a number are meant to. */
export function nearDuplicates(names: string[]): string[] {
  const forms = names.map((name) => {
    const letters = labelKey(name)
      .normalize('NFD')
      .replace(/&/g, 'and')
      .replace(/[^\p{L}\p{N}]/gu, '');
    return { name, letters, digits: letters.replace(/\D/g, '') };
  });
  return forms.flatMap((later, index) =>
    forms.slice(0, index).flatMap((earlier) => {
      const slips = Math.min(2, Math.floor(Math.min(earlier.letters.length, later.letters.length) / 5));
      const comparable =
        earlier.digits === later.digits && Math.abs(earlier.letters.length - later.letters.length) <= slips;
      const alike = comparable && slipsBetween(earlier.letters, later.letters) <= slips;
      return alike ? [`${quoted(earlier.name)} and ${quoted(later.name)}`] : [];
    }),
  );
}

/** Two letters that have changed places count as one slip. */
function slipsBetween(a: string, b: string): number {
  const edits = distance(a, b);
  return edits === 2 && `${[...a].sort()}` === `${[...b].sort()}` ? 1 : edits;
}

export function truncationWarnings(splits: Findings['splits'], maxLength: number): string[] {
  const { truncated } = splits.train;
  if (truncated < TRUNCATED_SHARE_TO_WARN) return [];
  const share = `${Math.round(100 * truncated)}%`;
  return [
    `About ${share} of the training texts are cut to ${maxLength} tokens. Raise encoder.max_length to read more.`,
  ];
}
