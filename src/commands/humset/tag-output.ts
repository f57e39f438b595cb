import type { Row } from '../../data/columns.ts';
import type { Answered } from '../../data/prediction-files.ts';
import type { FileOptions } from '../../data/records.ts';
import type { Tags } from '../../predictions.ts';
import { notice } from '../../progress.ts';

/** More digits than this only make a spreadsheet harder to read. */
export function roundProbability(probability: number): number {
  return Number(probability.toFixed(3));
}

/** Gives undefined for documents: their rows all have the same columns, and they are slow to read twice. */
export async function readInputAgain(
  input: string,
  reading: FileOptions,
): Promise<(() => AsyncIterable<Row>) | undefined> {
  const { mayBeDocument } = await import('../../data/documents.ts');
  const { readRows } = await import('../../data/records.ts');
  return mayBeDocument(input) ? undefined : () => readRows(input, { ...reading, note: () => {} });
}

export function listLabelCells({ labels }: Tags): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).map(([category, own]) => [`predicted ${category}`, own.join('; ')]));
}

/** A row's columns in a spreadsheet. */
export function listTagCells(tags: Tags): Record<string, string | number> {
  const { words = {}, probabilities } = tags;
  return Object.fromEntries([
    ...Object.entries(listLabelCells(tags)),
    ...Object.entries(words).map(([category, byLabel]) => [
      `words for ${category}`,
      Object.entries(byLabel)
        .map(([label, own]) => `${label}: ${own.join(', ')}`)
        .join('; '),
    ]),
    ...Object.entries(probabilities).flatMap(([category, byLabel]) =>
      Object.entries(byLabel).map(([label, value]) => [`p(${category}/${label})`, roundProbability(value)]),
    ),
  ]);
}

/** Counts the rows that get each label, as they pass. */
export class LabelTally {
  private rows = 0;
  private untagged = 0;
  private readonly counts = new Map<string, Map<string, number>>();

  async *watch(answers: AsyncIterable<Answered<Tags>>): AsyncGenerator<Answered<Tags>> {
    for await (const answered of answers) {
      const { labels, probabilities } = answered.answer;
      this.rows++;
      if (Object.values(labels).flat().length === 0) this.untagged++;
      for (const [category, given] of Object.entries(labels)) {
        const own = this.counts.get(category) ?? new Map(Object.keys(probabilities[category]).map((name) => [name, 0]));
        for (const label of given) own.set(label, (own.get(label) ?? 0) + 1);
        this.counts.set(category, own);
      }
      yield answered;
    }
  }

  async report(): Promise<void> {
    const { counted } = await import('../../data/messages.ts');
    const lines = [...this.counts].map(([category, own]) => {
      const listed = [...own].sort(([, a], [, b]) => b - a).map(([label, count]) => `${label} (${count})`);
      return `${category}: ${listed.join('; ')}`;
    });
    notice([`Tagged ${counted(this.rows, 'row')}, of which ${this.untagged} got no label.`, ...lines].join('\n  '));
  }
}
