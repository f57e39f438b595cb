// The exports whose labels are not plain columns. Each is recognised by its own keys, and rewritten as plain columns.
import { HUMSET_CATEGORIES } from './category-search.ts';
import { findColumn, getText, type Row } from './columns.ts';
import { isObject, type JsonObject, listObjects, shown } from './json.ts';
import { labelKey } from './labels.ts';
import { ambiguity, setting } from './messages.ts';

export interface Converted {
  rows: Row[];
  categories?: string[];
  /** The layout itself says which rows are untagged, and those are now the blank ones. */
  marksUntagged?: boolean;
  /** The layout's defaults for these two keys. */
  blank_rows?: 'negative';
  repeated_texts?: 'keep' | 'skip';
}

export interface TaggingLayout {
  name: string;
  recognises(rows: Row[], columns: string[]): boolean;
  convert(rows: Row[], blankRows?: 'skip' | 'negative'): Converted;
}

const hasAll = (columns: string[], names: string[]): boolean => names.every((name) => findColumn(columns, name));
const isProdigyAnswer = ({ cells }: Row): boolean => /^(accept|reject|ignore)$/.test(String(cells.answer ?? 'ignore'));

export const TAGGING_LAYOUTS: TaggingLayout[] = [
  {
    // Its blanks were read and found to have no label. Its published scores count every row.
    name: 'HumSet',
    recognises: (_, columns) => hasAll(columns, ['entry_id', 'lead_id', ...HUMSET_CATEGORIES]),
    convert: (rows) => ({ rows, blank_rows: 'negative', repeated_texts: 'keep' }),
  },
  {
    name: 'Label Studio',
    recognises: (rows) => rows.some(({ cells }) => isObject(cells.data) && Array.isArray(cells.annotations)),
    convert: convertLabelStudioTasks,
  },
  {
    name: 'Label Studio',
    recognises: (_, columns) => hasAll(columns, ['annotation_id', 'annotator']),
    convert: (rows) => ({ rows, repeated_texts: 'skip' }),
  },
  {
    name: 'Prodigy',
    recognises: (rows, columns) => hasAll(columns, ['answer', 'accept']) && rows.every(isProdigyAnswer),
    convert: (rows) => ({
      rows: rows.map(({ cells: { accept, answer, options, ...cells }, ...row }) => ({
        ...row,
        cells: { ...cells, labels: answer === 'accept' ? nameChoices(accept, options) : null },
      })),
      categories: ['labels'],
      marksUntagged: true,
    }),
  },
  {
    name: 'Prodigy',
    recognises: (rows, columns) => hasAll(columns, ['text', 'answer', 'label']) && rows.every(isProdigyAnswer),
    convert: convertProdigyDecisions,
  },
];

/** A row for each annotation that was not cancelled, and a blank one for a task that has none. */
function convertLabelStudioTasks(tasks: Row[]): Converted {
  const categories = new Set<string>();
  const readChoices = (annotation: JsonObject): Map<string, unknown[]> => {
    const choices = new Map<string, unknown[]>();
    for (const { from_name, value } of listObjects(annotation.result)) {
      const names = isObject(value) ? (value.choices ?? value.taxonomy) : undefined;
      if (!Array.isArray(names)) continue;
      const category = String(from_name ?? 'labels');
      categories.add(category);
      choices.set(category, [...(choices.get(category) ?? []), ...names.map((path) => [path].flat().join('->'))]);
    }
    return choices;
  };
  const annotated = tasks.map((task) => ({
    task,
    annotations: listObjects(task.cells.annotations)
      .filter(({ was_cancelled }) => !was_cancelled)
      .map(readChoices),
  }));
  const rows = annotated.flatMap(({ task, annotations }) =>
    (annotations.length > 0 ? annotations : [undefined]).map((choices) => {
      const labels = [...categories].map((name) => [name, choices ? (choices.get(name) ?? []) : null]);
      return {
        ...task,
        cells: { id: task.cells.id, ...(task.cells.data as JsonObject), ...Object.fromEntries(labels) },
      };
    }),
  );
  return {
    rows,
    categories: categories.size > 0 ? [...categories] : undefined,
    marksUntagged: true,
    repeated_texts: 'skip',
  };
}

/** Prodigy records the ids of the chosen options, which may be numbers. */
function nameChoices(ids: unknown, options: unknown): unknown {
  if (!Array.isArray(ids)) return ids;
  return ids.map((id) =>
    typeof id === 'string' ? id : String(listObjects(options).find((each) => each.id === id)?.text ?? id),
  );
}

/** Each row accepts or rejects one label. A text is tagged once every label has been put to someone, and none both ways. */
function convertProdigyDecisions(decisions: Row[], blankRows?: 'skip' | 'negative'): Converted {
  const list = (rows: Row[], answer: string): Set<string> =>
    new Set(rows.filter(({ cells }) => cells.answer === answer).map((row) => getText(row, 'label')));
  const labels = list(decisions, 'accept');
  const byText = Map.groupBy(decisions, (row) => labelKey(getText(row, 'text')));
  const rows = [...byText.values()].map((own) => {
    const [accepted, rejected] = [list(own, 'accept'), list(own, 'reject')];
    const decided = accepted.union(rejected);
    if (!blankRows && decided.size > 0 && !decided.isSupersetOf(labels)) {
      throw ambiguity(
        `${own[0].place}: nobody was asked whether this text has ${shown([...labels.difference(decided)])}.`,
        [
          ['such texts are to be left out', setting('blank_rows', 'skip')],
          ['a label that was not accepted does not apply', setting('blank_rows', 'negative')],
        ],
      );
    }
    const isComplete = decided.isSupersetOf(labels) || (blankRows === 'negative' && decided.size > 0);
    const { answer, ...cells } = own[0].cells;
    return {
      ...own[0],
      cells: { ...cells, label: isComplete && accepted.isDisjointFrom(rejected) ? [...accepted] : null },
    };
  });
  return { rows, categories: ['label'], marksUntagged: true };
}
