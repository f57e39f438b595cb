import { type LabelledRow, readLabelledText } from '../../data/labelled-text.ts';
import { labelKey } from '../../data/labels.ts';
import { Random } from '../../engine/random.ts';
import { UserError } from '../../errors.ts';
import { type Category, labelsIn, MAX_LABELS } from '../../models/adapters/categories.ts';
import { Split } from '../../models/adapters/evaluation.ts';
import { TextMaker } from '../../models/adapters/texts.ts';
import { notice } from '../../progress.ts';
import { tokenizerOf } from '../pretrained.ts';
import type { ExperimentPlan } from './plan.ts';
import { splitRows } from './splits.ts';
import { configuredLabels } from './stages.ts';
import type { Corpus } from './task.ts';

export interface LabelledCorpus extends Corpus {
  categories: Category[];
}

/** Labels are those of the config, or else of the whole training file; and those of the run that it continues. */
export async function readCorpus({
  config,
  paths,
  categories: names,
  ...plan
}: ExperimentPlan): Promise<LabelledCorpus> {
  const { text, document, split, max_train_rows } = config.data;
  const inherited = (name: string): string[] => plan.inherited.find((each) => each.name === name)?.labels ?? [];
  const known = names.map((name) => ({
    name,
    labels: [...inherited(name), ...(configuredLabels(config, name) ?? [])],
  }));
  const rows = await readLabelledText(paths.train, { text, document, categories: known });
  const made = paths.validation
    ? undefined
    : splitRows(paths.train, rows, { ...split, ...(paths.test && { test: 0 }) });
  if (made) {
    const by = rows.some((row) => row.document) ? 'document' : 'row, as no column names documents (data.document)';
    notice(`${paths.train}: split by ${by}.`);
  }

  const train = made?.train ?? rows;
  const categories = names.map((name, column) => {
    const own = configuredLabels(config, name) ?? labelsIn(train, column);
    return { name, labels: labelsOf(name, inherited(name), own, paths.train) };
  });
  const read = (path: string): Promise<LabelledRow[]> => readLabelledText(path, { text, document, categories });
  const test = paths.test ? await read(paths.test) : made?.test;
  const texts = new TextMaker(tokenizerOf(plan.pretrained), config.encoder.max_length);
  return {
    texts,
    categories,
    train: new Split(new Random(config.seed, 'sample').upTo(train, max_train_rows), names, texts),
    validation: new Split(made?.validation ?? (await read(paths.validation as string)), names, texts),
    test: test && new Split(test, names, texts),
  };
}

function labelsOf(category: string, inherited: string[], own: string[], path: string): string[] {
  if (new Set(own.map(labelKey)).size < own.length) {
    throw new UserError(`data.labels.${category} lists a label twice. Remove one.`);
  }
  const earlier = new Set(inherited.map(labelKey));
  const labels = [...inherited, ...own.filter((label) => !earlier.has(labelKey(label)))];
  if (labels.length === 0) {
    throw new UserError(`${path}: no training row has a label in "${category}". Leave it out of data.categories.`);
  }
  if (labels.length > MAX_LABELS) {
    throw new UserError(
      `${path}: "${category}" has ${labels.length} labels, and the limit is ${MAX_LABELS}. ` +
        'If it is not a column of labels, name those that are under data.categories.',
    );
  }
  return labels;
}
