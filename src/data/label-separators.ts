// Several labels typed into one cell. A label may itself hold a comma, so commas are judged from the whole column.
import { shown } from './json.ts';
import { labelKey } from './labels.ts';
import { ambiguity, setting } from './messages.ts';

const CERTAIN_SEPARATOR = /[;；؛|\r\n]/;
/** A comma of any script outside brackets, or doccano's `#`. */
const POSSIBLE_SEPARATOR = /([,，、،](?![^(（]{0,100}[)）])|(?<=\S)#(?=[^\s,]))/;
/** These separate only when `data.separator` says so. */
const UNUSUAL_SEPARATORS = ['/', '+', '&', ' and ', ' '];
const MAX_PARTS_IN_LABEL = 9;

export interface Splitting {
  /** The file and the column, for messages. */
  place: string;
  /** The keys of labels that are never cut. */
  known: Set<string>;
  separator?: string;
}

/** A phrase that is cut at each possible separator. `marks[i]` follows `parts[i]`. */
interface Phrase {
  parts: string[];
  marks: string[];
}

export function hasSeparator(cell: string): boolean {
  return CERTAIN_SEPARATOR.test(cell.trim()) || POSSIBLE_SEPARATOR.test(cell);
}

/** The labels in each of a column's distinct `cells`. */
export function splitCells(cells: string[], { place, known, separator }: Splitting): Map<string, string[]> {
  const split = (cell: string): string[] =>
    known.has(labelKey(cell)) ? [cell] : cell.split(separator ?? CERTAIN_SEPARATOR).filter((text) => text.trim());
  if (separator) return new Map(cells.map((cell) => [cell, split(cell)]));

  const cutPhrase = createCutter(cells.map(split), known, place);
  const labels = new Map(cells.map((cell) => [cell, split(cell).flatMap(cutPhrase)]));
  refuseJoinedLabels([...new Set([...labels.values()].flat())], known, place);
  return labels;
}

function parsePhrase(text: string): Phrase {
  const pieces = text.replace(/^[\s,]+|[\s,]+$/g, '').split(POSSIBLE_SEPARATOR);
  return { parts: pieces.filter((_, index) => index % 2 === 0), marks: pieces.filter((_, index) => index % 2 === 1) };
}

/** Gives a function that cuts a phrase where the rest of the column shows that one label ends and another starts. */
function createCutter(cells: string[][], known: Set<string>, place: string): (text: string) => string[] {
  const phrases = cells.flat().map(parsePhrase);
  const alone = new Set([...known, ...phrases.flatMap(({ parts }) => (parts.length === 1 ? labelKey(parts[0]) : []))]);
  const openers = new Set([...alone, ...phrases.map(({ parts }) => labelKey(parts[0]))]);
  // Beside a semicolon, a comma belongs to the label, unless all of its parts are labels by themselves.
  const besideCertain = cells.filter(({ length }) => length > 1).flat();
  const isJoined = (text: string): boolean => parsePhrase(text).parts.every((part) => alone.has(labelKey(part)));
  const whole = new Set([...known, ...besideCertain.filter((text) => !isJoined(text)).map(labelKey)]);

  function startsLabel(part: string, previous: string, mark: string, text: string): boolean {
    if (openers.has(labelKey(part)) || part.includes('->')) return true;
    // HumSet's "Impact->Impact On Systems, Services And Networks" is one label.
    if (previous.includes('->')) return false;
    // As "Violence, sexual" and "Water, Sanitation and Hygiene" do.
    const continuesSentence = (/^\s*\p{Lu}/u.test(previous) && /^\s*\p{Ll}/u.test(part)) || / (and|&) /i.test(part);
    if (!continuesSentence && (mark === '#' || alone.has(labelKey(previous)))) return true;
    if (besideCertain.length > 0) return false;
    throw askForSeparator(place, text, mark);
  }

  return (text) => {
    const { parts, marks } = parsePhrase(text);
    const join = (start: number, end: number): string =>
      parts.slice(start, end).reduce((joined, part, offset) => joined + marks[start + offset - 1] + part);
    const labels: string[] = [];
    for (let start = 0; start < parts.length; ) {
      let end = Math.min(parts.length, start + MAX_PARTS_IN_LABEL);
      while (end > start && !whole.has(labelKey(join(start, end)))) end--;
      if (end === start) {
        end++;
        while (end < parts.length && !startsLabel(parts[end], join(start, end), marks[end - 1], text)) end++;
      }
      labels.push(join(start, end));
      start = end;
    }
    return labels;
  };
}

/** A label that consists of other labels, as `Water/Health` may, has two readings. */
function refuseJoinedLabels(labels: string[], known: Set<string>, place: string): void {
  const keys = new Set([...known, ...labels.map(labelKey)]);
  for (const label of labels.filter((label) => !known.has(labelKey(label)))) {
    for (const mark of UNUSUAL_SEPARATORS) {
      const parts = label.trim().split(mark);
      if (parts.length > 1 && parts.every((part) => keys.has(labelKey(part))))
        throw askForSeparator(place, label, mark);
    }
  }
}

function askForSeparator(place: string, text: string, mark: string): Error {
  return ambiguity(`${place}: ${shown(text.trim())} can be one label or several.`, [
    [`"${mark}" separates labels`, setting('separator', mark)],
    ['it is part of a label', setting('separator', ';')],
  ]);
}
