// Entities that the user supplies: as spans in a row, or as a list of names.
import { UserError } from '../errors.ts';
import { getCell, getText, type Row } from './columns.ts';
import { isObject, parseJson, shown } from './json.ts';
import { locateWords, normaliseWord, type Span, splitWords } from './mentions.ts';
import { type FileOptions, readRows } from './records.ts';
import { LINE_BREAK, nameFile, noRows, readText } from './text-file.ts';

/** Its `type` is empty where none is known. */
export interface Entity extends Span {
  type: string;
}

const SPAN_SHAPES = '[{"start": 0, "end": 5, "type": "LOC"}, …] or [[0, 5, "LOC"], …]';
const MAX_NAME_WORDS = 30;
const ACRONYM = /^\p{Lu}{2,4}$/u;

/** Spans of characters, counted as Python does, in the order of the text. Undefined if the row has no such column. */
export function parseEntities(row: Row, text: string): Entity[] | undefined {
  const cell = getCell(row, 'entities');
  if (cell === undefined) return undefined;
  const list = typeof cell === 'string' ? parseJson(cell.trim() || '[]', `${row.place}, "entities"`) : (cell ?? []);
  const malformed = (value: unknown): UserError =>
    new UserError(`${row.place}: "entities" holds ${shown(value)}. Write it as ${SPAN_SHAPES}.`);
  if (!Array.isArray(list)) throw malformed(list);

  const characters = [...text];
  const entities = list.map((item): Entity => {
    const [start, end, type = '', name] = isObject(item)
      ? [item.start ?? item.start_offset, item.end ?? item.end_offset, item.type ?? item.label, item.text]
      : [item].flat();
    if (!Number.isInteger(start) || !Number.isInteger(end)) throw malformed(item);
    const mention = characters.slice(start, end).join('');
    if (start < 0 || end > characters.length || !mention.trim() || (name && name !== mention)) {
      throw new UserError(
        `${row.place}: the entity ${shown(item)} covers ${shown(mention)}, in a text of ${characters.length} characters. ` +
          'Count characters from 0, and leave the end out.',
      );
    }
    const [before, after] = [mention.trimStart(), mention.trimEnd()].map(({ length }) => mention.length - length);
    return { start: start + before, end: end - after, type: String(type ?? '') };
  });
  return entities.sort((a, b) => a.start - b.start);
}

export interface Name {
  name: string;
  type?: string;
}

/** A text file with a name on each line, or rows with `name` and perhaps `type`. */
export async function readNames(path: string, { encoding }: FileOptions = {}): Promise<Name[]> {
  const all: Name[] = /\.txt$/i.test(path)
    ? readText(path, encoding)
        .split(LINE_BREAK)
        .map((name) => ({ name }))
    : await Array.fromAsync(readRows(path, { encoding, headings: ['name'] }), (row) => {
        if (getCell(row, 'name') !== undefined) return { name: getText(row, 'name'), type: getText(row, 'type') };
        throw new UserError(`${nameFile(path)} has no column "name". Add a header, or give a .txt file of names.`);
      });
  const names = all.filter(({ name }) => name.trim());
  if (names.length === 0) throw noRows(path);
  return names;
}

/** Finds listed names as whole words, the longest first, in time that does not grow with the list. */
export class NameList {
  readonly types = new Set<string>();
  private readonly names = new Map<string, { words: string[]; type: string }[]>();
  private longest = 0;

  constructor(names: Name[]) {
    for (const { name, type = '' } of names) {
      const words = splitWords(name);
      if (words.length > MAX_NAME_WORDS) {
        throw new UserError(`The name ${shown(name)} has over ${MAX_NAME_WORDS} words. List one name on each line.`);
      }
      this.names.getOrInsert(words.map(normaliseWord).join(' '), []).push({ words, type: type.trim() });
      this.types.add(type.trim());
      this.longest = Math.max(this.longest, words.length);
    }
  }

  /** Spans of characters. A name that is listed with several types gives an entity of each. */
  find(text: string): Entity[] {
    const words = locateWords(text);
    const written = words.map(({ word }) => word);
    const keys = written.map(normaliseWord);
    const entities: Entity[] = [];
    for (let first = 0; first < words.length; first++) {
      for (let last = Math.min(first + this.longest, words.length) - 1; last >= first; last--) {
        const types = (this.names.get(keys.slice(first, last + 1).join(' ')) ?? [])
          .filter((name) => keepsCapitals(name.words, written.slice(first, last + 1)))
          .map(({ type }) => type);
        for (const type of new Set(types)) entities.push({ start: words[first].start, end: words[last].end, type });
        if (types.length > 0) first = last;
      }
    }
    return entities;
  }
}

/** "Apple" is not found in "apple", nor "WHO" in "Who", but "aspirin" is in "Aspirin", and "GENEVA" in "Geneva". */
function keepsCapitals(listed: string[], written: string[]): boolean {
  if (ACRONYM.test(listed.join(' '))) return ACRONYM.test(written.join(' '));
  return listed.every((word, at) => word === word.toLowerCase() || written[at] !== written[at].toLowerCase());
}
