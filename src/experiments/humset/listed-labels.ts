// What `data.label_file` adds to an experiment: descriptions and, where there are no rows, the labels themselves.
import type { HumsetConfig } from '../../config/humset.ts';
import { columnKey } from '../../data/columns.ts';
import { type ListedLabel, readLabelList } from '../../data/label-list.ts';
import type { LabelledFile } from '../../data/labelled-text.ts';
import { labelKey } from '../../data/labels.ts';
import { counted } from '../../data/messages.ts';
import { TEXT_NAMES } from '../../data/text-column.ts';
import type { Category } from '../../models/adapters/categories.ts';
import { notice } from '../../progress.ts';
import { quoted, warning } from '../data-warnings.ts';

type Data = HumsetConfig['data'];

const DEFAULT_CATEGORY = 'labels';

/** Stands in for the training file of a model that has only the names of its labels. */
export async function readLabelsAlone(data: Data): Promise<LabelledFile> {
  const labels = data.label_file ? groupLabels(await readLabelList(data.label_file, data), data) : (data.labels ?? {});
  const lines = Object.entries(labels).map(([name, own]) => `Labels of "${name}": ${own.join('; ')}`);
  notice([`Read ${counted(Object.values(labels).flat().length, 'label')}, and no rows.`, ...lines].join('\n  '));
  const file = data.label_file ?? 'data.labels';
  const text = data.text ?? TEXT_NAMES[0];
  return { file, text, categories: Object.keys(labels), labels, rows: [], untagged: [], unusedColumns: [], notes: [] };
}

function groupLabels(listed: ListedLabel[], { categories }: Data): Record<string, string[]> {
  const nameCategory = ({ category }: ListedLabel): string => category ?? categories?.[0] ?? DEFAULT_CATEGORY;
  const groups = Map.groupBy(listed, (entry) => columnKey(nameCategory(entry))).values();
  return Object.fromEntries(groups.map((own) => [nameCategory(own[0]), own.map(({ label }) => label)]));
}

export async function addDescriptions(categories: Category[], data: Data): Promise<Category[]> {
  if (!data.label_file) return categories;
  const listed = await readLabelList(data.label_file, data);
  const unused = new Set(listed);
  const described = categories.map((category) => {
    const own = listed.filter((entry) => columnKey(entry.category ?? category.name) === columnKey(category.name));
    const byLabel = new Map(own.map((entry) => [labelKey(entry.label), entry]));
    const entries = category.labels.map((label) => byLabel.get(labelKey(label)));
    for (const entry of entries) if (entry) unused.delete(entry);
    return { ...category, descriptions: entries.map((entry) => entry?.description ?? '') };
  });
  const names = [...unused].map(({ label }) => quoted(label));
  const remedy = 'The model will not have them: check their spelling and category, or tag some rows with them.';
  for (const line of warning(`Labels of ${data.label_file} that no training row has`, names, remedy))
    notice(`Warning: ${line}`);
  return described;
}
