// Finds the label columns of a file whose config does not name them.
import { UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { columnKey, hasColumn, requireColumns } from './columns.ts';
import { shown } from './json.ts';
import { categoryAndLabel, flagOf } from './label-columns.ts';
import { isList, parseLabels } from './labels.ts';
import { readRows } from './records.ts';
import { nameOf, noRows } from './text-file.ts';

const HUMSET_CATEGORIES = ['sectors', 'pillars_1d', 'pillars_2d', 'subpillars_1d', 'subpillars_2d'];
const USUAL_NAMES = [...HUMSET_CATEGORIES, 'labels', 'label', 'tags', 'categories', 'topics'];
/** The category of 0/1 columns whose names give none. */
const UNNAMED = 'labels';

export interface LabelLayout {
  categories: string[];
  labels?: Record<string, string[]>;
}

interface Column {
  hasList: boolean;
  /** How many more of its filled cells are a yes or a no than are not. One slip must not hide a label. */
  flagLead: number;
  hasYes: boolean;
}

/** HumSet's five categories where the file has them; else columns of lists or with a usual name; else 0/1 columns. */
export async function findLabelLayout(path: string, textColumn: string): Promise<LabelLayout> {
  const columns = new Map<string, Column>();
  for await (const { cells } of readRows(path, [textColumn])) {
    const namesBefore = columns.size;
    for (const [name, cell] of Object.entries(cells)) {
      const column = columns.get(name) ?? { hasList: false, flagLead: 0, hasYes: false };
      column.hasList ||= isList(cell) && Boolean(parseLabels(cell)?.length);
      const flag = flagOf(cell);
      if (cell !== '' && cell !== null) column.flagLead += flag === undefined ? -1 : 1;
      column.hasYes ||= flag === true;
      columns.set(name, column);
    }
    if (columns.size > namesBefore && HUMSET_CATEGORIES.every((name) => hasColumn(columns.keys(), name))) {
      return { categories: [...HUMSET_CATEGORIES] };
    }
  }
  if (columns.size === 0) throw noRows(path);
  requireColumns(nameOf(path), columns.keys(), [textColumn]);

  const others = [...columns].filter(([name]) => columnKey(name) !== columnKey(textColumn));
  const flags = others.filter(([, { flagLead, hasYes }]) => flagLead > 0 && hasYes).map(([name]) => name.trim());
  const named = others.filter(([name, { hasList }]) => hasList || hasColumn(USUAL_NAMES, name)).map(([name]) => name);
  // Beside a plain `Health`, a column such as `Shelter/NFI` is a label, not a category and its label.
  const plain = flags.filter((name) => !categoryAndLabel(name));
  const groups =
    plain.length === 0 || named.length > 0 ? flags.flatMap((name) => categoryAndLabel(name)?.[0] ?? []) : [];
  const categories = [...new Map([...named, ...groups].map((name) => [columnKey(name), name.trim()])).values()];
  if (categories.length > 0) {
    const unused = plain.filter((name) => !hasColumn(categories, name));
    if (unused.length > 0)
      notice(`${nameOf(path)}: ${shown(unused)} are not read as labels. data.categories can name them.`);
    return { categories };
  }
  if (flags.length > 0) return { categories: [UNNAMED], labels: { [UNNAMED]: flags } };
  throw new UserError(
    `${nameOf(path)} has no column of lists, such as ["Health", "Shelter"], and none of 0 and 1. ` +
      'Name the label columns under `data.categories` in the config.',
  );
}
