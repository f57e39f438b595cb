import { mean } from '../../collections.ts';
import type { LabelledRow } from '../../data/labelled-text.ts';
import { labelKey } from '../../data/labels.ts';
import { Random } from '../../engine/random.ts';
import { type Category, unknownLabels } from '../../models/adapters/categories.ts';
import type { Split } from '../../models/adapters/evaluation.ts';
import { type Findings, nearDuplicates, quoted, sharedBetween, truncationWarnings, warning } from '../data-warnings.ts';
import { namedSplits } from '../splitting.ts';
import type { LabelledCorpus } from './corpus.ts';

const RARE_BELOW = 10;
const LENGTH_SAMPLE = 500;

export function corpusFindings(corpus: LabelledCorpus, maxLength: number): Findings {
  const figuresOf = ({ rows }: Split): Findings['splits'][string] => {
    const sample = new Random('lengths').upTo(rows, LENGTH_SAMPLE);
    return {
      rows: rows.length,
      truncated: mean(sample.map(({ text }) => Number(corpus.texts.passages(text).length > 1))),
    };
  };
  const splits = Object.fromEntries(namedSplits(corpus).map(([name, split]) => [name, figuresOf(split)]));
  const byCategory = corpus.categories.map((category, column) => categoryFindings(corpus, category, column));
  return {
    splits,
    counts: Object.fromEntries(byCategory.flatMap(({ counts }) => counts)),
    warnings: [
      ...byCategory.flatMap(({ warnings }) => warnings),
      ...sharedBetween<Split>(corpus, 'Texts', ({ rows }) => rows.map(({ text }) => labelKey(text))),
      ...sharedBetween<Split>(corpus, 'Documents', ({ rows }) => rows.flatMap(({ document }) => document ?? [])),
      ...truncationWarnings(splits, maxLength),
    ],
  };
}

function categoryFindings(
  corpus: LabelledCorpus,
  category: Category,
  column: number,
): { counts: [string, Record<string, number>][]; warnings: string[] } {
  const splits = namedSplits<Split>(corpus).map(([split, { rows }]) => ({ split, rows, tally: tallyOf(rows, column) }));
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
        `${subject} in fewer than ${RARE_BELOW} training rows`,
        where(({ train }) => train < RARE_BELOW),
        'They will be learnt poorly, or forgotten.',
      ),
      ...warning(
        `${subject} in no validation row`,
        where(({ validation }) => validation === 0),
        'They score 0, and keep the threshold 0.5.',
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

function tallyOf(rows: LabelledRow[], column: number): Map<string, number> {
  const tally = new Map<string, number>();
  for (const row of rows) for (const key of row.labels[column].map(labelKey)) tally.set(key, (tally.get(key) ?? 0) + 1);
  return tally;
}
