import type { HumsetConfig } from '../../config/humset.ts';
import { type LabelledRow, readLabelledText } from '../../data/labelled-text.ts';
import { labelKey } from '../../data/labels.ts';
import { Random } from '../../engine/random.ts';
import { UserError } from '../../errors.ts';
import { type Category, labelsIn, reportUnknownLabels } from '../../models/adapters/categories.ts';
import { Split } from '../../models/adapters/evaluation.ts';
import type { Corpus } from '../../models/adapters/task.ts';
import type { TextMaker } from '../../models/adapters/texts.ts';
import { configuredLabels } from './stages.ts';

export interface LabelledCorpus extends Corpus {
  categories: Category[];
}

export type DataPaths = Pick<HumsetConfig['data'], 'train' | 'validation' | 'test'>;

/** Labels are those of the config, or else of the whole training file. */
export async function readCorpus(
  config: HumsetConfig,
  paths: DataPaths,
  names: string[],
  texts: TextMaker,
): Promise<LabelledCorpus> {
  const { text, max_train_rows } = config.data;
  const rows = await readLabelledText(paths.train, { text, categories: names });
  const categories = names.map((name, column) => ({ name, labels: labelsOf(config, name, rows, column, paths.train) }));
  if (config.data.labels) reportUnknownLabels(paths.train, rows, categories);
  const sample = new Random(config.seed, 'sample').upTo(rows, max_train_rows);
  return {
    texts,
    categories,
    train: new Split(sample, names, texts),
    validation: await readSplit(paths.validation, text, categories, texts),
    test: paths.test ? await readSplit(paths.test, text, categories, texts) : undefined,
  };
}

export async function readSplit(path: string, text: string, categories: Category[], texts: TextMaker): Promise<Split> {
  const names = categories.map((category) => category.name);
  const rows = await readLabelledText(path, { text, categories: names });
  reportUnknownLabels(path, rows, categories);
  return new Split(rows, names, texts);
}

function labelsOf(config: HumsetConfig, category: string, rows: LabelledRow[], column: number, path: string): string[] {
  const labels = configuredLabels(config, category) ?? labelsIn(rows, column);
  if (labels.length === 0)
    throw new UserError(`${path}: no row has a label in "${category}". Leave it out of data.categories.`);
  if (new Set(labels.map(labelKey)).size < labels.length) {
    throw new UserError(`data.labels.${category} lists a label twice. Remove one.`);
  }
  return labels;
}
