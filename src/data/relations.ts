// Files of instances, and files of relations' names and descriptions.
import { groupedBy } from '../collections.ts';
import { UserError } from '../errors.ts';
import { type Row, textIn } from './columns.ts';
import { instanceOf } from './instances.ts';
import { isObject, type JsonObject, keysAsWritten, parseJson, shown } from './json.ts';
import { type ObjectRows, rowOf, tableInObject } from './json-rows.ts';
import { commonestSpellings, labelKey } from './labels.ts';
import type { Instance } from './mentions.ts';
import { readRows } from './records.ts';
import { nameOf, noRows, readText } from './text-file.ts';

const COLUMNS = ['text', 'head', 'tail'];
const SET_SHAPE = '{"RELATION": [instance, …], …}';
const TEXTS_SHAPE = '{"RELATION": ["name", "description"], …}';

export interface RelationText {
  name: string;
  description: string;
}

export interface RelationSet {
  /** By relation, in the order of the file. */
  instances: Map<string, Instance[]>;
  /** From a `description` column. */
  descriptions: Map<string, string>;
}

/** The rows of a file of instances, as they are read. */
export function instanceRows(path: string): AsyncGenerator<Row> {
  return readRows(path, COLUMNS, fewRelRows);
}

export function readRelationSet(path: string): Promise<RelationSet> {
  return relationSetOf(readRows(path, [...COLUMNS, 'relation'], fewRelRows), path);
}

/** Spellings of a relation that differ in letter case or spaces are one relation. */
export async function relationSetOf(rows: AsyncIterable<Row> | Row[], path: string): Promise<RelationSet> {
  const examples: { relation: string; description: string; instance: Instance }[] = [];
  for await (const row of rows) {
    const instance = instanceOf(row);
    const relation = textIn(row, 'relation').trim();
    if (!relation) throw new UserError(`${row.place}: there is no "relation". Name the relation of every example.`);
    examples.push({ relation, description: textIn(row, 'description').trim(), instance });
  }
  if (examples.length === 0) throw noRows(path);

  const spellings = commonestSpellings(examples.map(({ relation }) => relation));
  const set: RelationSet = { instances: new Map(), descriptions: new Map() };
  for (const [id, own] of groupedBy(examples, ({ relation }) => spellings.get(labelKey(relation)) as string)) {
    set.instances.set(
      id,
      own.map(({ instance }) => instance),
    );
    const described = own.find(({ description }) => description);
    if (described) set.descriptions.set(id, described.description);
  }
  return set;
}

/** FewRel's `pid2name.json`, or rows with `relation` and either or both of `name` and `description`. */
export async function readRelationTexts(path: string): Promise<Map<string, RelationText>> {
  if (/\.json$/i.test(path)) {
    const text = readText(path);
    const value = text.trim() ? parseJson(text, path) : [];
    if (isObject(value)) {
      return new Map(entriesOf(value, text, path).map(([id, each]) => [id, textOf(each, `${path}, relation "${id}"`)]));
    }
  }
  const texts = new Map<string, RelationText>();
  for await (const row of readRows(path, ['relation'])) {
    const [id, name, description] = ['relation', 'name', 'description'].map((column) => textIn(row, column).trim());
    if (!id || texts.has(id)) throw new UserError(`${row.place}: "relation" is empty or repeated. List each one once.`);
    texts.set(id, { name: name || nameOfId(id), description });
  }
  if (texts.size === 0) throw noRows(path);
  return texts;
}

export function nameOfId(id: string): string {
  return id.replaceAll('_', ' ');
}

const fewRelRows: ObjectRows = function* (value, text, file) {
  if (Object.values(value).every(isObject)) return yield* tableInObject(value, text, file);
  for (const [id, instances] of entriesOf(value, text, file)) {
    const place = `${file}, relation "${id}"`;
    if (!Array.isArray(instances) || instances.length === 0) {
      throw new UserError(
        `${place}: found ${shown(instances)}, not a list of instances. Write the file as ${SET_SHAPE}.`,
      );
    }
    for (const [index, instance] of instances.entries()) {
      const row = rowOf(instance, `${place}, instance ${index + 1}`);
      yield { ...row, cells: { relation: id, ...row.cells } };
    }
  }
};

function entriesOf(value: JsonObject, text: string, path: string): [string, unknown][] {
  const written = new Set<string>();
  for (const id of keysAsWritten(text)) {
    if (written.has(id))
      throw new UserError(`${nameOf(path)}: relation "${id}" appears twice. Merge the two or rename one.`);
    if (Object.hasOwn(value, id)) written.add(id);
  }
  return [...new Set([...written, ...Object.keys(value)])].map((id) => [id, value[id]]);
}

function textOf(value: unknown, place: string): RelationText {
  const parts: unknown[] = Array.isArray(value) ? value : [value];
  const [name, description] = [parts[0], parts[1] ?? ''];
  if (typeof name !== 'string' || !name.trim() || typeof description !== 'string' || parts.length > 2) {
    throw new UserError(`${place}: found ${shown(value)}, not a name and a description. Write it as ${TEXTS_SHAPE}.`);
  }
  return { name, description };
}
