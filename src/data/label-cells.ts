// What one cell of a label column holds.
import JSON5 from 'json5';
import { isObject, type JsonObject } from './json.ts';
import { isBlank, isList, labelKey, parseList } from './labels.ts';

const YES = /^(1([.,]0+)?(e\+0+)?|true|vrai|verdadero|yes|y|oui|s[ií]|x|✓|✔)$/;
const NO = /^(0([.,]0+)?(e\+0+)?|false|faux|falso|no|n|non|n\/a|-)$/;
/** As Spark and Java print a list. */
const UNQUOTED_LIST = /^\s*\[(?=[^'"\]]*\p{L})([^'"\]]*)\]\s*$/u;
const NUMBER_LIST = /^\s*\[([\d.,\s]*\d[\d.,\s]*)\]\s*$/;
const BARE_MULTI_HOT = /^\s*[01]([,;|\s]+[01])+\s*$/;
const OBJECT_OPENING = /^\s*\{\s*(['"])[^'"]*\1\s*:/;

export type LabelCell =
  | { kind: 'blank' }
  /** Names with separators between them. */
  | { kind: 'typed'; text: string }
  | { kind: 'list'; names: string[] }
  /** A multi-hot list, or the positions of labels. */
  | { kind: 'numbers'; numbers: number[] }
  /** A yes or a no for each label, as in spaCy's `cats`. */
  | { kind: 'flags'; flags: JsonObject }
  | { kind: 'other' };

/** Undefined if the cell is neither a yes nor a no. A blank cell is neither. */
export function parseFlag(cell: unknown): boolean | undefined {
  if (typeof cell === 'object') return undefined;
  const word = String(cell).trim().toLowerCase();
  return YES.test(word) || (NO.test(word) ? false : undefined);
}

export function parseLabelCell(cell: unknown): LabelCell {
  if (isBlank(cell)) return { kind: 'blank' };
  if (typeof cell === 'string' && OBJECT_OPENING.test(cell)) return parseObject(cell);
  // Label Studio writes several choices so.
  if (isObject(cell)) return 'choices' in cell ? parseLabelCell(cell.choices) : { kind: 'flags', flags: cell };
  if (!isList(cell)) return { kind: 'typed', text: String(cell) };

  const names = parseList(cell);
  if (names) return { kind: 'list', names };
  const items = Array.isArray(cell)
    ? cell
    : NUMBER_LIST.exec(String(cell))?.[1]
        .match(/[\d.]+/g)
        ?.map(Number);
  if (items?.every((item) => typeof item === 'number' || typeof item === 'boolean')) {
    return { kind: 'numbers', numbers: items.map(Number) };
  }
  const unquoted = typeof cell === 'string' ? UNQUOTED_LIST.exec(cell)?.[1] : undefined;
  return unquoted ? { kind: 'typed', text: unquoted } : { kind: 'other' };
}

/** An object as JSON or Python spells it out. */
function parseObject(literal: string): LabelCell {
  try {
    return parseLabelCell(JSON5.parse(literal.replace(/:\s*(True|False)\b/g, (value) => value.toLowerCase())));
  } catch {
    return { kind: 'other' };
  }
}

/**
 * A column's cells. Those such as `Water-1;Health-0` are flags if every one of them has the same names, and those
 * such as `1 0 0` are multi-hot lists if all are like that.
 * `known` are the keys of labels, which may include one that looks blank, such as `NA`.
 */
export function parseLabelColumn(column: unknown[], known: Set<string> = new Set()): LabelCell[] {
  const isKnown = (cell: unknown): cell is string =>
    typeof cell === 'string' && isBlank(cell) && known.has(labelKey(cell));
  const cells = column.map((cell): LabelCell => (isKnown(cell) ? { kind: 'typed', text: cell } : parseLabelCell(cell)));
  const filled = cells.filter(({ kind }) => kind !== 'blank');
  // "1,0" alone is a 1 with a decimal comma.
  if (
    filled.every((cell) => cell.kind === 'typed' && BARE_MULTI_HOT.test(cell.text)) &&
    filled.some((cell) => cell.kind === 'typed' && parseFlag(cell.text) === undefined)
  ) {
    return cells.map((cell) => (cell.kind === 'typed' ? parseLabelCell(`[${cell.text.match(/\d/g)}]`) : cell));
  }
  const flagged: LabelCell[] = [];
  let firstNames: string | undefined;
  for (const cell of cells) {
    if (cell.kind === 'blank') {
      flagged.push(cell);
      continue;
    }
    if (cell.kind !== 'typed') return cells;
    const pairs = cell.text.split(/[;,|]/).map((pair) => /^(.+)[-:=]\s*(\d)$/.exec(pair.trim())?.slice(1) ?? []);
    const flags = Object.fromEntries(pairs);
    const names = Object.keys(flags).sort();
    firstNames ??= `${names}`;
    if (names.length < 2 || pairs.some(({ length }) => length === 0) || `${names}` !== firstNames) return cells;
    flagged.push({ kind: 'flags', flags });
  }
  return flagged;
}
