// Files of instances, and files of relations' names and descriptions.
import { UserError } from '../errors.ts';
import { getCell, getText, missingColumn, type Row } from './columns.ts';
import { requireInclusiveEnds } from './entity-ends.ts';
import { type InstanceColumns, type ParsedInstance, parseInstance, pickColumn, USUAL_COLUMNS } from './instances.ts';
import { isObject, type JsonObject, keysAsWritten, parseJson, shown } from './json.ts';
import { type ObjectRows, placeRow, tableInObject } from './json-rows.ts';
import { commonestSpellings, isBlank, labelKey, parseList, textKey } from './labels.ts';
import type { Instance } from './mentions.ts';
import { noteRows } from './messages.ts';
import { createNoter, type FileOptions, type RowOptions, readRows } from './records.ts';
import { expandRelations } from './relation-layouts.ts';
import { nameFile, noRows, readText } from './text-file.ts';

const SET_SHAPE = '{"RELATION": [instance, …], …}';
const TEXTS_SHAPE = '{"RELATION": ["name", "description"], …}';
/** OpenNRE's, TACRED's and FewRel 2.0's names for no relation, and what people write. */
const NO_RELATION = /^(n\/?a|\p{Pd}+|none|no[ _-]?relation|nota|none[ _]of[ _]the[ _]above)$/iu;
/** If more spans than this share disagree with their names, the file counts in another way, and none can be trusted. */
const MAX_DISAGREEING_SHARE = 0.1;

export interface RelationTraits {
  /** Whether it holds both ways, as "spouse" does. */
  symmetric?: boolean;
  /** The types that its entities may have. An empty list allows any. */
  types?: { head: string[]; tail: string[] };
}

export interface RelationText extends RelationTraits {
  name: string;
  description: string;
}

export interface RelationSet {
  /** By relation, in the order of the file. */
  instances: Map<string, Instance[]>;
  /** From a `description` column. */
  descriptions: Map<string, string>;
  /** Where the rows name their relations, as those of the hub's FewRel do. */
  names?: Map<string, string>;
  /** The instances that hold no relation, which the file marks as `none`, `NA` or the like. */
  unrelated?: Instance[];
  /** How many rows were left out for having a blank relation. */
  untagged?: number;
}

/** The keys of a config's `data` that say how to read a file of instances. */
export interface InstanceOptions extends FileOptions {
  columns?: InstanceColumns;
  /** Is told of each thing that was mended or left out. */
  note?: (message: string) => void;
}

/** The rows of a file of instances, one for each pair of entities, as they are read. */
export async function* readInstanceRows(path: string, options: InstanceOptions & RowOptions = {}): AsyncGenerator<Row> {
  const { columns = {}, note = createNoter(path) } = options;
  const headings = columns.text ? [columns.text] : [...USUAL_COLUMNS.text, 'head', 'relation'];
  const withoutPairs: { line?: number }[] = [];
  let isChecked = false;
  const rows = readRows(path, { ...options, headings, note, objectRows: fewRelRows });
  for await (const row of columns.ends ? rows : requireInclusiveEnds(rows, nameFile(path))) {
    if (!isChecked && row.header) requireColumns(nameFile(path), row, columns);
    isChecked = true;
    const pairs = expandRelations(row);
    if (pairs.length === 0) withoutPairs.push({ line: row.line });
    yield* pairs;
  }
  for (const message of noteRows('Left out for having no pair of entities', withoutPairs)) note(message);
}

/** A wrong header would otherwise fail each row in turn. */
function requireColumns(file: string, row: Row, columns: InstanceColumns): void {
  if (['tokens', 'token', 'entities'].some((name) => getCell(row, name) !== undefined)) return;
  for (const role of ['text', 'head', 'tail'] as const) {
    const column = pickColumn(row, role, columns);
    const cell = getCell(row, column);
    if (role === 'text' && /<e[12]>/i.test(String(cell))) return;
    if (cell === undefined && getCell(row, `${column}_start`) === undefined) {
      throw missingColumn(file, [row], column, `data.columns.${role}`);
    }
  }
}

export function readRelationSet(path: string, options: InstanceOptions = {}): Promise<RelationSet> {
  return groupByRelation(readInstanceRows(path, options), path, options);
}

interface Example extends ParsedInstance {
  row: Row;
  line?: number;
  relation: string;
}

/** Spellings of a relation that differ in letter case or spaces are one relation. */
export async function groupByRelation(
  rows: AsyncIterable<Row> | Row[],
  path: string,
  { columns = {}, note = createNoter(path) }: InstanceOptions = {},
): Promise<RelationSet> {
  const { examples: all, untagged } = await parseTaggedRows(rows, path, columns, note);
  const examples = checkExamples(splitRelations(all, note), note);
  const related = examples.filter(({ relation }) => !NO_RELATION.test(relation));
  const unrelated = examples.filter(({ relation }) => NO_RELATION.test(relation)).map(({ instance }) => instance);

  const spellings = commonestSpellings(related.map(({ relation }) => relation));
  const set = {
    instances: new Map<string, Instance[]>(),
    descriptions: new Map<string, string>(),
    names: new Map<string, string>(),
  };
  for (const [id, own] of Map.groupBy(related, ({ relation }) => spellings.get(labelKey(relation)) as string)) {
    set.instances.set(
      id,
      own.map(({ instance }) => instance),
    );
    const described = own.find(({ row }) => readRelationText(row).description);
    if (described) set.descriptions.set(id, readRelationText(described.row).description);
    const name = parseList(getCell(own[0].row, 'names'))?.[0];
    if (name) set.names.set(id, name);
  }
  return { ...set, unrelated, untagged };
}

/** A row that nobody has tagged is left out unread, since its entities may be blank too. */
async function parseTaggedRows(
  rows: AsyncIterable<Row> | Row[],
  path: string,
  columns: InstanceColumns,
  note: (message: string) => void,
): Promise<{ examples: Example[]; untagged: number }> {
  const examples: Example[] = [];
  const untagged: Row[] = [];
  for await (const row of rows) {
    const relation = getText(row, pickColumn(row, 'relation', columns)).trim();
    if (isBlank(relation) && !NO_RELATION.test(relation)) untagged.push(row);
    else examples.push({ ...parseInstance(row, columns), row, line: row.line, relation });
  }
  if (examples.length === 0) {
    if (untagged.length === 0) throw noRows(path);
    // A row of another shape altogether gets the message that shows the right one.
    parseInstance(untagged[0], columns);
    throw new UserError(
      `${untagged[0].place}: there is no "relation". Name each example's relation, or its column as data.columns.relation.`,
    );
  }
  for (const message of noteRows('Left out as not tagged yet', untagged)) note(message);
  return { examples, untagged: untagged.length };
}

/** A pair may hold several relations. A name can hold `,` or `/`, so those separate only known relations. */
function splitRelations(all: Example[], note: (message: string) => void): Example[] {
  // In FewRel's layout a relation is a key, and so is always one.
  if (Array.isArray(all[0].row.cells.h)) return all;
  const split = (cell: string, separator: RegExp): string[] => [...new Set(cell.split(separator).filter(Boolean))];
  const listed = all.map(({ relation }) => parseList(relation) ?? split(relation, /\s*[;|\n]\s*/));
  const known = new Set(listed.flat().map(labelKey));
  const relations = listed.map((own) =>
    own.flatMap((relation) => {
      const parts = split(relation, /\s*[,/]\s*/);
      return parts.length > 1 && parts.every((part) => known.has(labelKey(part))) ? parts : [relation];
    }),
  );
  const several = all.filter((_, at) => relations[at].length > 1);
  for (const message of noteRows('Read as holding several relations', several)) note(message);
  // An empty list holds no relation.
  return all.flatMap((example, at) =>
    (relations[at].length > 0 ? relations[at] : ['none']).map((relation) => ({ ...example, relation })),
  );
}

/** Leaves out, and counts, the rows that cannot be right. */
function checkExamples(all: Example[], note: (message: string) => void): Example[] {
  const disagreeing = all.filter(({ disagreement }) => disagreement);
  if (disagreeing.length > MAX_DISAGREEING_SHARE * all.length) throw new UserError(disagreeing[0].disagreement);
  const usable = all.filter(({ disagreement }) => !disagreement);
  // A pair may hold two relations, but it cannot hold one and none.
  const withNone = new Set(
    usable.flatMap(({ relation, instance }) => (NO_RELATION.test(relation) ? instanceKey(instance) : [])),
  );
  const related = withNone.size > 0 ? usable.filter(({ relation }) => !NO_RELATION.test(relation)) : [];
  const contradicted = withNone.intersection(new Set(related.map(({ instance }) => instanceKey(instance))));
  const [kept, contradictory] = [false, true].map((wanted) =>
    usable.filter(({ instance }) => (contradicted.size > 0 && contradicted.has(instanceKey(instance))) === wanted),
  );
  const notes = [
    ...noteRows("Left out, as an entity's span does not fit its words", disagreeing),
    ...noteRows('Left out, as the same pair has both a relation and none', contradictory),
    ...noteMentions(kept),
  ];
  for (const message of notes) note(message);
  return kept;
}

/** Counts the rows whose entities were not found beyond doubt. */
export function noteMentions(rows: { line?: number; isAmbiguous: boolean; isPartial: boolean }[]): string[] {
  return [
    ...noteRows(
      'An entity occurs more than once, so its first mention is taken unless head_start or tail_start gives another',
      rows.filter(({ isAmbiguous }) => isAmbiguous),
    ),
    ...noteRows(
      'An entity is found as part of a longer word',
      rows.filter(({ isPartial }) => isPartial),
    ),
  ];
}

/** What an instance shares with itself in another layout, or cut into words in another way. */
export function instanceKey({ tokens, head, tail }: Instance): string {
  const spell = (start: number, end?: number): string => textKey(tokens.slice(start, end).join(''));
  return [spell(0), ...[head, tail].map(({ start, end }) => `${spell(0, start).length}:${spell(start, end)}`)].join(
    ' ',
  );
}

/** FewRel's `pid2name.json`, or rows with `relation` and either or both of `name` and `description`. */
export async function readRelationTexts(
  path: string,
  { encoding }: FileOptions = {},
): Promise<Map<string, RelationText>> {
  if (/\.json$/i.test(path)) {
    const text = readText(path, encoding);
    const value = text.trim() ? parseJson(text, path) : [];
    if (isObject(value)) {
      return new Map(
        listEntries(value, text, path).map(([id, each]) => [id, parseRelationText(each, `${path}, relation "${id}"`)]),
      );
    }
  }
  return parseRelationRows(readRows(path, { encoding, headings: ['relation'] }), path);
}

export async function parseRelationRows(
  rows: AsyncIterable<Row> | Row[],
  path: string,
): Promise<Map<string, RelationText>> {
  const texts = new Map<string, RelationText>();
  for await (const row of rows) {
    const [id, { name, description }] = [getText(row, 'relation').trim(), readRelationText(row)];
    if (!id || texts.has(id)) throw new UserError(`${row.place}: "relation" is empty or repeated. List each one once.`);
    texts.set(id, { name: name || nameAfterId(id), description, ...readTraits(row) });
  }
  if (texts.size === 0) throw noRows(path);
  return texts;
}

function readTraits(row: Row): RelationTraits {
  const [head, tail] = ['head_type', 'tail_type'].map((column) =>
    (parseList(getCell(row, column)) ?? getText(row, column).split(/[,;|]/)).map((type) => type.trim()).filter(Boolean),
  );
  const symmetric = getText(row, 'symmetric').trim();
  if (!/^(yes|true|1|no|false|0|)$/i.test(symmetric)) {
    throw new UserError(`${row.place}: "symmetric" holds ${shown(symmetric)}. Write yes or no, or leave it empty.`);
  }
  return {
    ...(/^[yt1]/i.test(symmetric) && { symmetric: true }),
    ...(head.length + tail.length > 0 && { types: { head, tail } }),
  };
}

/** The hub's FewRel has a list, `names`, in place of two columns. */
function readRelationText(row: Row): RelationText {
  const [name, description] =
    parseList(getCell(row, 'names')) ?? ['name', 'description'].map((key) => getText(row, key));
  return { name: name?.trim() ?? '', description: description?.trim() ?? '' };
}

export function nameAfterId(id: string): string {
  return id.replaceAll('_', ' ');
}

const fewRelRows: ObjectRows = function* (value, text, file) {
  if (Object.values(value).every(isObject)) return yield* tableInObject(value, text, file);
  let line = 0;
  for (const [id, instances] of listEntries(value, text, file)) {
    const place = `${file}, relation "${id}"`;
    if (!Array.isArray(instances) || instances.length === 0) {
      throw new UserError(
        `${place}: found ${shown(instances)}, not a list of instances. Write the file as ${SET_SHAPE}.`,
      );
    }
    for (const [index, instance] of instances.entries()) {
      const row = placeRow(() => instance, `${place}, instance ${index + 1}`, ++line);
      yield { ...row, cells: { relation: id, ...row.cells } };
    }
  }
};

function listEntries(value: JsonObject, text: string, path: string): [string, unknown][] {
  const written = new Set<string>();
  for (const id of keysAsWritten(text)) {
    if (written.has(id))
      throw new UserError(`${nameFile(path)}: relation "${id}" appears twice. Merge the two or rename one.`);
    if (Object.hasOwn(value, id)) written.add(id);
  }
  return [...new Set([...written, ...Object.keys(value)])].map((id) => [id, value[id]]);
}

function parseRelationText(value: unknown, place: string): RelationText {
  const parts: unknown[] = Array.isArray(value) ? value : [value];
  const [name, description] = [parts[0], parts[1] ?? ''];
  if (typeof name !== 'string' || !name.trim() || typeof description !== 'string' || parts.length > 2) {
    throw new UserError(`${place}: found ${shown(value)}, not a name and a description. Write it as ${TEXTS_SHAPE}.`);
  }
  return { name, description };
}
