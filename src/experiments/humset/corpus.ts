import type { LabelledRow } from '../../data/labelled-text.ts';
import { labelKey } from '../../data/labels.ts';
import { Random } from '../../engine/random.ts';
import { UserError } from '../../errors.ts';
import { type Category, labelsIn, MAX_LABELS } from '../../models/adapters/categories.ts';
import { Split } from '../../models/adapters/evaluation.ts';
import { TextMaker } from '../../models/adapters/texts.ts';
import { tokenizerOf } from '../pretrained.ts';
import type { TrainedRows } from '../trained-rows.ts';
import { addDescriptions } from './listed-labels.ts';
import type { ExperimentPlan } from './plan.ts';
import { configuredLabels } from './stages.ts';
import type { Corpus } from './task.ts';

export interface LabelledCorpus extends Corpus {
  categories: Category[];
  /** The rows of the training file that nobody has tagged. */
  untagged: LabelledRow[];
  /** What the models that this one starts from have trained on. */
  inheritedRows: TrainedRows;
}

/** Labels are those of the config, or else of the whole training file; and those of the run that it continues. */
export async function readCorpus({ config, categories: names, ...plan }: ExperimentPlan): Promise<LabelledCorpus> {
  const inherited = (name: string): string[] => plan.inherited.find((each) => each.name === name)?.labels ?? [];
  const { train, validation, test, file, inherited: inheritedRows } = await plan.readRows();
  const categories = names.map((name, column) => {
    const own = configuredLabels(config, name) ?? labelsIn(train, column);
    return { name, labels: joinLabels(name, inherited(name), own, file.file) };
  });
  const texts = new TextMaker(tokenizerOf(plan.pretrained, config.encoder.max_length), config.encoder.max_length);
  return {
    texts,
    categories: await addDescriptions(categories, config.data),
    untagged: file.untagged,
    inheritedRows,
    train: new Split(new Random(config.seed, 'sample').upTo(train, config.data.max_train_rows), names, texts),
    validation: new Split(validation, names, texts),
    test: test && new Split(test, names, texts),
  };
}

function joinLabels(category: string, inherited: string[], own: string[], path: string): string[] {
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
