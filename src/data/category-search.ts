// Finds the label columns of a file whose config does not name them.
import { UserError } from '../errors.ts';
import { columnKey, findColumn, getCell, quoteNames } from './columns.ts';
import { type LabelCell, parseFlag, parseLabelColumn } from './label-cells.ts';
import { GROUP_MARK, holdsFlags, noteScale, type Table } from './label-columns.ts';
import { hasSeparator } from './label-separators.ts';
import { labelKey } from './labels.ts';
import { ambiguity, setting } from './messages.ts';

export const HUMSET_CATEGORIES: string[] = ['sectors', 'pillars_1d', 'pillars_2d', 'subpillars_1d', 'subpillars_2d'];
export const LABEL_NAMES: string[] = [...HUMSET_CATEGORIES, 'labels', 'label', 'tags', 'categories', 'topics', 'cats'];
/** The category of 0/1 columns whose names give none. */
const UNNAMED = 'labels';
/** Columns that say who made a row, when or how, and never what its text is about. */
const BOOKKEEPING = [
  /^(_.*[^_]|_version_|(.*_)?id|index|column_\(\d+\)|doc(ument)?|lang(uage)?|split|tokens|meta(data)?|comments?|notes?)$/,
  /^(annotators?|reviewers?|agreement|consent|date|lead_time|(created|updated|completed|submitted)_(at|by))$/,
];
/** In a smaller file, every label may be different. */
const FEW_NAMES = 5;

export interface FoundCategories {
  categories: string[];
  labels?: Record<string, string[]>;
}

interface Column {
  name: string;
  /** `lists` and `delimited` give a row several names; `names` gives it one. */
  kind: 'flags' | 'lists' | 'delimited' | 'names' | 'other';
}

/**
 * Certain signs come first: a usual name, lists, or a group of `CATEGORY/LABEL` columns. Without any, the labels are the
 * 0/1 columns or the one column of names, and it is for the user to choose if there are both.
 */
export function findCategories(table: Table): FoundCategories {
  const names = table.columns.filter((name) => !BOOKKEEPING.some((pattern) => pattern.test(columnKey(name))));
  if (HUMSET_CATEGORIES.every((name) => findColumn(names, name))) return { categories: [...HUMSET_CATEGORIES] };
  const columns = names.map((name) => ({ name, kind: classifyColumn(table, name) }));
  const having = (kind: Column['kind']): string[] =>
    columns.filter((each) => each.kind === kind).map(({ name }) => name);
  const usual = names.filter((name) => findColumn(LABEL_NAMES, name));
  const { groups, plain } = groupFlags(having('flags'), names, usual.length + having('lists').length > 0);

  const certain = [...names.filter((name) => usual.includes(name) || having('lists').includes(name)), ...groups];
  const categories = [...new Map(certain.map((name) => [columnKey(name), name.trim()])).values()];
  const readings: FoundCategories[] = categories.length > 0 ? [{ categories }] : [];
  if (usual.length + groups.length === 0) {
    if (plain.length > 0) readings.push({ categories: [UNNAMED], labels: { [UNNAMED]: plain } });
    const several = categories.length > 0 ? [] : having('delimited');
    // A column with one name to a row, such as a region, is common beside the labels.
    const single = categories.length + several.length > 0 || plain.length > 1 ? [] : having('names');
    readings.push(...[...several, ...single].map((name) => ({ categories: [name] })));
  }
  if (readings.length === 1) return readings[0];
  if (readings.length > 1)
    throw ambiguity(`${table.file} has several columns that could hold the labels.`, readings.map(describeReading));
  throw new UserError(
    `${table.file} has no column of labels, such as "Health; Shelter", and none of 0 and 1. ` +
      `Besides the text, it has: ${quoteNames(table.columns) || 'nothing'}. Name the label columns as data.categories.` +
      table.notes
        .slice(0, 3)
        .map((note) => `\n  ${note}`)
        .join(''),
  );
}

function describeReading({ categories, labels }: FoundCategories): [string, string] {
  const option = setting('categories', categories);
  if (!labels) return [`they are in ${quoteNames(categories)}`, option];
  const flags = labels[UNNAMED];
  return [`they are the 0/1 columns ${quoteNames(flags)}`, `${option} ${setting(`labels.${UNNAMED}`, flags)}`];
}

function classifyColumn({ rows, notes }: Table, name: string): Column['kind'] {
  const raw = rows.map((row) => getCell(row, name));
  if (holdsFlags(raw)) {
    const note = noteScale(name, raw, rows);
    // A column with a usual name is read all the same, with its numbers as names.
    if (note && !findColumn(LABEL_NAMES, name)) notes.push(note);
    return !note && raw.some((cell) => parseFlag(cell)) ? 'flags' : 'other';
  }
  const cells = parseLabelColumn(raw).filter(({ kind }) => kind !== 'blank');
  const names = cells.flatMap(listNames).map(labelKey);
  const distinct = new Set(names);
  // Labels are words, and they repeat.
  const repeats = distinct.size <= FEW_NAMES || 2 * distinct.size <= names.length;
  if (!repeats || !names.some((label) => /\p{L}/u.test(label))) return 'other';
  if (cells.some(({ kind }) => kind === 'list' || kind === 'flags')) return 'lists';
  if (distinct.size === 1 || distinct.size === names.length) return 'other';
  const alone = new Set(cells.map(listNames).flatMap((parts) => (parts.length === 1 ? labelKey(parts[0]) : [])));
  const joinsNames = (cell: LabelCell): boolean =>
    cell.kind === 'typed' && hasSeparator(cell.text) && listNames(cell).some((part) => alone.has(labelKey(part)));
  return cells.some(joinsNames) ? 'delimited' : 'names';
}

/** Roughly, since the separator is not settled yet. */
function listNames(cell: LabelCell): string[] {
  if (cell.kind === 'typed') return cell.text.split(/[;；؛|\n,，、،#]/).filter((part) => part.trim());
  if (cell.kind === 'list') return cell.names;
  return cell.kind === 'flags' && holdsFlags(Object.values(cell.flags)) ? Object.keys(cell.flags) : [];
}

/**
 * KoboToolbox has a column for the question, and one named `QUESTION/CHOICE` for each choice. Without the question's
 * column, a lone `Shelter/NFI` beside a plain `Health` is a label, not a category and its label.
 */
function groupFlags(flags: string[], columns: string[], hasCategories: boolean): { groups: string[]; plain: string[] } {
  const findQuestion = (flag: string): string | undefined =>
    columns
      .filter((name) => !flags.includes(name) && flag.startsWith(name) && GROUP_MARK.test(flag.charAt(name.length)))
      .toSorted((a, b) => b.length - a.length)[0];
  const findPrefix = (flag: string): string | undefined => /^([^/:.=]+)[/:.=]\s*\S/.exec(flag)?.[1];
  const questions = flags.flatMap((flag) => findQuestion(flag) ?? []);
  const others = flags.filter((flag) => !findQuestion(flag));
  const prefixes = others.flatMap((flag) => findPrefix(flag) ?? []);
  const arePrefixesGroups =
    questions.length === 0 &&
    (hasCategories || prefixes.length === others.length || 2 * prefixes.length > others.length + 1);
  return { groups: [...questions, ...(arePrefixesGroups ? prefixes : [])], plain: others };
}
