// Several labels typed into one cell. A label may itself hold a comma, so commas are judged from the whole column.
import { labelKey } from './labels.ts';

const SEPARATOR = /[;|\r\n]/;
const COMMA_OUTSIDE_BRACKETS = /,(?![^(]{0,100}\))/;
const MAX_COMMAS_IN_LABEL = 8;
/** Stands for the start or the end of a cell. */
const EDGE = '';

/** The labels in each of a column's `cells`. The `known` labels are never cut. */
export function splitCells(cells: string[], known: string[]): Map<string, string[]> {
  const whole = new Set(known.map(labelKey));
  const phrasesOf = (cell: string): string[] => (whole.has(labelKey(cell)) ? [cell] : cell.split(SEPARATOR));
  const phrases = cells.map(phrasesOf);
  // Whoever separates with something else means the commas as text.
  for (const phrase of phrases.filter(({ length }) => length > 1).flat()) whole.add(labelKey(phrase));

  const before = new Map<string, Set<string>>();
  const after = new Map<string, Set<string>>();
  for (const phrase of phrases.flat()) {
    const keys = partsOf(phrase).map(labelKey);
    for (const [index, key] of keys.entries()) {
      before.set(key, (before.get(key) ?? new Set()).add(keys[index - 1] ?? EDGE));
      after.set(key, (after.get(key) ?? new Set()).add(keys[index + 1] ?? EDGE));
    }
  }

  function continues(label: string[], part: string): boolean {
    const [last, next] = [labelKey(label[label.length - 1]), labelKey(part)];
    if (whole.has(next) || before.get(next)?.has(EDGE) || next.includes('->')) return false;
    const neverApart = after.get(last)?.size === 1 && before.get(next)?.size === 1;
    return neverApart || label[0].includes('->');
  }

  function labelsOf(phrase: string): string[] {
    const parts = partsOf(phrase);
    const labels: string[] = [];
    while (parts.length > 0) {
      let length = Math.min(parts.length, MAX_COMMAS_IN_LABEL + 1);
      while (length > 0 && !whole.has(labelKey(parts.slice(0, length).join()))) length--;
      const label = parts.splice(0, length || 1);
      while (length === 0 && parts.length > 0 && continues(label, parts[0])) label.push(...parts.splice(0, 1));
      labels.push(label.join());
    }
    return labels;
  }

  return new Map(cells.map((cell, index) => [cell, phrases[index].flatMap(labelsOf)]));
}

function partsOf(phrase: string): string[] {
  return phrase.split(COMMA_OUTSIDE_BRACKETS).filter((part) => part.trim());
}
