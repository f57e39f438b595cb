import { counted } from '../../data/messages.ts';
import type { Proportion } from '../../models/raps/intervals.ts';
import { NONE } from '../../models/raps/none.ts';
import type { RelationScore, SupportScore } from '../../models/raps/support-scores.ts';
import { asText } from '../../report/table-formats.ts';

function formatProportion(figure?: Proportion): string {
  return figure ? `${figure.value.toFixed(2)} (${figure.low.toFixed(2)}–${figure.high.toFixed(2)})` : '';
}

export function formatSupportScore(file: string, score: SupportScore): string {
  const { rows, sentences, relations, none, micro, macro_f1, confusions } = score;
  const lines: [string, RelationScore][] = [...Object.entries(relations), ['all relations', micro], [NONE, none]];
  const scores = asText(
    `${file}: ${counted(rows, 'row')} of ${counted(sentences, 'distinct sentence')}, with 95% intervals`,
    ['', 'rows', 'given', 'precision', 'recall', 'F1'],
    lines.map(([name, { actual, predicted, precision, recall, f1 }]) => [
      name,
      ...[actual, predicted].map(String),
      ...[precision, recall, f1].map(formatProportion),
    ]),
  );
  const averages = micro.f1 ? `\nMicro F1 ${micro.f1.value.toFixed(3)}, macro F1 ${macro_f1?.toFixed(3)}` : '';
  if (confusions.length === 0) return scores + averages;
  const mistakes = confusions.map(({ actual, predicted, rows }) => [actual, predicted, String(rows)]);
  return `${scores}${averages}\n\n${asText('The commonest mistakes', ['true', 'given', 'rows'], mistakes)}`;
}
