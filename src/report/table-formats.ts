// Cells may hold users' text, which stays text in every format.
import TerminalTable from 'cli-table3';
import { stringify } from 'csv-stringify/sync';
import escapeLatex from 'escape-latex';
import { markdownTable } from 'markdown-table';
import type { Table } from './content.ts';

export function asText(title: string, head: string[], rows: string[][], textColumns = 1): string {
  const colAligns = head.map(
    (_, column): TerminalTable.HorizontalAlignment => (column < textColumns ? 'left' : 'right'),
  );
  const drawn = new TerminalTable({ head, colAligns, style: { head: [], border: [], compact: true } });
  drawn.push(...rows);
  return `${title}\n${drawn}`;
}

export function asNotedText({ title, head, rows, textColumns, note }: Table): string {
  return `${asText(title, head, rows, textColumns)}\n${note}`;
}

export function asMarkdown({ title, note, head, rows, textColumns }: Table): string {
  const escaped = (text: string): string => text.replace(/[\\`*_[\]<>|&~$#]/g, '\\$&').replaceAll('\n', '<br>');
  const table = markdownTable(
    [head, ...rows].map((row) => row.map(escaped)),
    {
      align: head.map((_, column) => (column < textColumns ? 'l' : 'r')),
      alignDelimiters: false,
    },
  );
  return `**${escaped(title)}**\n\n${table}\n\n${escaped(note)}\n`;
}

export function asCsv({ records }: Table): string {
  return stringify(records, { bom: true, escape_formulas: true, quoted_string: true });
}

/** Needs the booktabs package. */
export function asLatex({ title, note, head, rows, textColumns }: Table): string {
  const signs = { '±': '$\\pm$', '<': '\\textless{}', '>': '\\textgreater{}', '|': '\\textbar{}', '\n': '\\newline{}' };
  const escaped = (text: string): string => escapeLatex(text, { escapeMapFn: (usual) => ({ ...usual, ...signs }) });
  // The braces keep a leading [ or * from being read as an argument of the line before.
  const line = (cells: string[]): string => `${cells.map((cell) => `{${escaped(cell)}}`).join(' & ')} \\\\`;
  const textColumn = textColumns > 1 ? `p{${(0.7 / textColumns).toFixed(2)}\\linewidth}` : 'l';
  return [
    '\\begin{table}',
    '\\centering',
    `\\caption{${escaped(`${title}. ${note.replaceAll('\n', ' ')}`)}}`,
    `\\begin{tabular}{${head.map((_, column) => (column < textColumns ? textColumn : 'r')).join('')}}`,
    '\\toprule',
    line(head),
    '\\midrule',
    ...rows.map(line),
    '\\bottomrule',
    '\\end{tabular}',
    '\\end{table}\n',
  ].join('\n');
}
