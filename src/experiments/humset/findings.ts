import { mean } from '../../collections.ts';
import type { HumsetConfig } from '../../config/humset.ts';
import type { LabelledRow } from '../../data/labelled-text.ts';
import { labelKey } from '../../data/labels.ts';
import { setting } from '../../data/messages.ts';
import { Random } from '../../engine/random.ts';
import { UserError } from '../../errors.ts';
import { type Category, unknownLabels } from '../../models/adapters/categories.ts';
import type { Split } from '../../models/adapters/evaluation.ts';
import { type Findings, nearDuplicates, quoted, sharedBetween, truncationWarnings, warning } from '../data-warnings.ts';
import { namedSplits } from '../splitting.ts';
import type { LabelledCorpus } from './corpus.ts';
import { configuredLabels } from './stages.ts';

const RARE_BELOW = 10;
const LENGTH_SAMPLE = 500;

export function corpusFindings(corpus: LabelledCorpus, maxLength: number): Findings {
  const measureSplit = ({ rows }: Split): Findings['splits'][string] => {
    const sample = new Random('lengths').upTo(rows, LENGTH_SAMPLE);
    return {
      rows: rows.length,
      truncated: mean(sample.map(({ text }) => Number(corpus.texts.passages(text).length > 1))) || 0,
    };
  };
  const splits = Object.fromEntries(namedSplits(corpus).map(([name, split]) => [name, measureSplit(split)]));
  const byCategory = corpus.categories.map((category, column) => categoryFindings(corpus, category, column));
  return {
    splits,
    counts: Object.fromEntries(byCategory.flatMap(({ counts }) => counts)),
    warnings: [
      ...byCategory.flatMap(({ warnings }) => warnings),
      ...sharedBetween<Split>(corpus, 'Documents', ({ rows }) => rows.flatMap(({ document }) => document ?? [])),
      ...truncationWarnings(splits, maxLength),
    ],
  };
}

/** A label on every row scores F1 1.0 whatever the model does. It is mostly the sign of a misread file. */
export function refuseConstantLabels(corpus: LabelledCorpus, config: HumsetConfig): void {
  for (const [column, { name, labels }] of corpus.categories.entries()) {
    const constant = configuredLabels(config, name) ? [] : findConstantLabels(corpus, column);
    if (constant.length === 0) continue;
    const others = labels.filter((label) => !constant.includes(label));
    const remedy = others.length > 0 ? `, or leave it out: ${setting(`labels.${name}`, others)}` : '';
    throw new UserError(
      `${config.data.train}: every training row has ${quoted(constant[0])} in "${name}", so a model would give it to any text. ` +
        `Check that "${name}" holds the labels. If it does, add rows without that label${remedy}.`,
    );
  }
}

function findConstantLabels({ train: { rows }, categories }: LabelledCorpus, column: number): string[] {
  const tally = countLabels(rows, column);
  return categories[column].labels.filter((label) => tally.get(labelKey(label)) === rows.length);
}

function categoryFindings(
  corpus: LabelledCorpus,
  category: Category,
  column: number,
): { counts: [string, Record<string, number>][]; warnings: string[] } {
  const splits = namedSplits<Split>(corpus).map(([split, { rows }]) => ({
    split,
    rows,
    tally: countLabels(rows, column),
  }));
  const labels = category.labels.map((label) => ({
    label,
    rows: Object.fromEntries(splits.map(({ split, tally }) => [split, tally.get(labelKey(label)) ?? 0])),
  }));
  const where = (holds: (rows: Record<string, number>) => boolean): string[] =>
    labels.filter(({ rows }) => holds(rows)).map(({ label }) => quoted(label));
  const unknown = splits.map(({ split, rows }) => ({ split, names: unknownLabels(rows, column, category) }));
  const subject = `Labels of ${quoted(category.name)}`;
  return {
    counts: labels.map(({ label, rows }) => [`${category.name}/${label}`, rows]),
    warnings: [
      ...warning(
        `${subject} on every training row`,
        findConstantLabels(corpus, column).map(quoted),
        'Nothing can be learnt of them, and training stops unless data.labels lists them.',
      ),
      ...warning(
        `${subject} in fewer than ${RARE_BELOW} training rows`,
        where(({ train }) => train < RARE_BELOW && corpus.train.rows.length > 0),
        'They will be learnt poorly, or forgotten.',
      ),
      ...warning(
        `${subject} in no validation row`,
        where(({ validation }) => validation === 0 && corpus.validation.rows.length > 0),
        'They cannot be scored there, and the published models count them as 0.',
      ),
      ...unknown.flatMap(({ split, names }) =>
        warning(`${subject} in ${split} that the model will not have`, names.map(quoted), 'They are left out.'),
      ),
      ...warning(
        `${subject} that are spelt alike`,
        nearDuplicates([...new Set([...category.labels, ...unknown.flatMap(({ names }) => names.slice(0, 1000))])]),
        'If two are one label, correct the file.',
      ),
    ],
  };
}

function countLabels(rows: LabelledRow[], column: number): Map<string, number> {
  const tally = new Map<string, number>();
  for (const row of rows) for (const key of row.labels[column].map(labelKey)) tally.set(key, (tally.get(key) ?? 0) + 1);
  return tally;
}
