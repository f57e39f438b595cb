import type { Answered } from '../../data/prediction-files.ts';
import type { Tags } from '../../predictions.ts';
import { notice } from '../../progress.ts';

/** More digits than this only make a spreadsheet harder to read. */
export function roundProbability(probability: number): number {
  return Number(probability.toFixed(3));
}

/** A row's columns in a spreadsheet. */
export function listTagCells({ labels, probabilities }: Tags): Record<string, string | number> {
  return Object.fromEntries([
    ...Object.entries(labels).map(([category, names]) => [`predicted ${category}`, names.join('; ')]),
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
