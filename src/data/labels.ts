import JSON5 from 'json5';
import { UserError } from '../errors.ts';
import { shown } from './json.ts';

// HumSet's three ways to say "no label", then what pandas, databases and spreadsheets write in an empty cell.
const NO_LABEL = new Set(['', 'None', 'NOT_MAPPED', 'UNKNOWN', 'NaN', 'nan', 'null', 'NULL', 'N/A', '#N/A']);

const LIST_OPENING = /^\s*(\[|[({]\s*['"]|\(\)|\{\})/;
const LIST = /^[[({](.*)[\])}]$/s;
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

/** By key, each label's commonest spelling. It does not depend on their order. */
export function commonestSpellings(labels: string[]): Map<string, string> {
  const counts = new Map<string, number>();
  for (const label of labels) counts.set(label, (counts.get(label) ?? 0) + 1);
  const rarestFirst = [...counts].sort(([a, countA], [b, countB]) => countA - countB || (a < b ? 1 : -1));
  return new Map(rarestFirst.map(([label]) => [labelKey(label), label]));
}

/** Whether a cell is written as a list, rather than as one bare label. */
export function isList(cell: unknown): boolean {
  return Array.isArray(cell) || (typeof cell === 'string' && LIST_OPENING.test(cell));
}

/** A cell's labels, trimmed and each given once; undefined if it holds something other than labels. */
export function parseLabels(cell: unknown): string[] | undefined {
  const items = itemsOf(cell)?.map((item) => item ?? '');
  if (!items?.every((item) => typeof item === 'string')) return undefined;
  const labels = items.map((item) => item.trim()).filter((label) => !NO_LABEL.has(label));
  if (labels.length < 2) return labels;
  const firstSpellings = new Map<string, string>();
  for (const label of labels) {
    const key = labelKey(label);
    if (!firstSpellings.has(key)) firstSpellings.set(key, label);
  }
  return [...firstSpellings.values()];
}

export function notLabels(place: string, column: string, cell: unknown): UserError {
  return new UserError(
    `${place}: "${column}" holds ${shown(cell)}, which is not a label or a list of labels. ` +
      'Write the names in quotes, such as ["Health", "Shelter"], or [] for none.',
  );
}

function itemsOf(cell: unknown): unknown[] | undefined {
  if (Array.isArray(cell)) return cell;
  return typeof cell === 'string' && isList(cell) ? itemsOfLiteral(cell) : [cell];
}

/** The strings of a list as JSON, Python or NumPy writes it. */
function itemsOfLiteral(literal: string): string[] | undefined {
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
