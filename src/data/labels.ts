import JSON5 from 'json5';

/** What pandas, R, databases and spreadsheets write in an empty cell. */
const BLANK = /^\s*(nan?|null|<na>|#n\/a)?\s*$/i;
/** Ways to say "no label", HumSet's among them. */
const NO_LABEL = /^(none|n\/a|not_mapped|unknown|character\(0\)|\p{Pd}+)$/iu;

const LIST_OPENING = /^\s*(\[|(c?\(|\{)\s*['"]|\(\)|\{\})/;
const LIST = /^c?[[({](.*)[\])}]$/s;
// Commas are optional because NumPy prints an array without them.
const LIST_ITEM = /\s*(?:('[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*")|None|null|nan|NaN)(?:\s*,|\s|$)/gy;

/** What two spellings of one label share: case, stray spaces, Unicode form and spaces round `->` or a comma do not count. */
export function labelKey(label: string): string {
  return label
    .normalize('NFKC')
    .toLowerCase()
    .trim()
    .replace(/\s+/g, ' ')
    .replace(/ ?(->|,) ?/g, '$1');
}

/** What a text shares with itself in another letter case, spacing or punctuation. */
export function textKey(text: string): string {
  const key = labelKey(text);
  return key.replace(/[\s\p{P}\p{Cf}]/gu, '') || key;
}

/** By key, each label's commonest spelling. It does not depend on their order. */
export function commonestSpellings(labels: string[]): Map<string, string> {
  const counts = new Map<string, number>();
  for (const label of labels) counts.set(label, (counts.get(label) ?? 0) + 1);
  const rarestFirst = [...counts].sort(([a, countA], [b, countB]) => countA - countB || (a < b ? 1 : -1));
  return new Map(rarestFirst.map(([label]) => [labelKey(label), label]));
}

export function isBlank(cell: unknown): boolean {
  return cell == null || (typeof cell === 'string' && BLANK.test(cell));
}

export function meansNoLabel(name: string): boolean {
  return NO_LABEL.test(name.trim());
}

/** Trims names, and drops repeats and words for "no label". A label whose key is `known` always stays. */
export function cleanLabels(names: string[], known: Set<string>): string[] {
  const labels = new Map<string, string>();
  for (const name of names) {
    const key = labelKey(name);
    if (!labels.has(key) && (known.has(key) || !(isBlank(name) || meansNoLabel(name)))) labels.set(key, name.trim());
  }
  return [...labels.values()];
}

/** Whether a cell is written as a list, rather than as one bare label. */
export function isList(cell: unknown): boolean {
  return Array.isArray(cell) || (typeof cell === 'string' && LIST_OPENING.test(cell));
}

/** The strings of a list, or of a cell that spells one out; undefined if it is anything else. */
export function parseList(cell: unknown): string[] | undefined {
  if (!Array.isArray(cell)) return isList(cell) ? parseLiteral(cell as string) : undefined;
  const items = cell.map((item) => item ?? '');
  return items.every((item) => typeof item === 'string') ? items : undefined;
}

/** The strings of a list as JSON, Python, NumPy or R writes it. */
function parseLiteral(literal: string): string[] | undefined {
  const inner = LIST.exec(literal.trim())?.[1].trim();
  if (inner === undefined) return undefined;
  const matches = [...inner.matchAll(LIST_ITEM)];
  if (matches.map(([text]) => text).join('') !== inner) return undefined;
  try {
    return matches.map(([, quoted = '""']) => (quoted.includes('\\') ? JSON5.parse(quoted) : quoted.slice(1, -1)));
  } catch {
    return undefined;
  }
}
