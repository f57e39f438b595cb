import { join } from 'node:path';
import { writeFileSync } from 'atomically';
import { UserError } from '../errors.ts';
import { namesInOutput, requireWritableFolder } from '../files.ts';
import { svgOf } from './charts.ts';
import type { Report } from './content.ts';
import { pageOf } from './page.ts';
import { asCsv, asLatex, asMarkdown } from './table-formats.ts';

const PAGE_FILE = 'report.html';

/** Writes every table and figure, and the page, whose path it gives. An earlier report's files are written over. */
export async function writeReport(report: Report, out: string): Promise<string> {
  const present = namesInOutput(out);
  if (present.length > 0 && !present.includes(PAGE_FILE)) {
    throw new UserError(`${out} is not empty, and is not a report's folder. Choose another folder with --out.`);
  }
  requireWritableFolder(out);
  const write = (name: string, content: string): void => writeFileSync(join(out, name.replaceAll(', ', ',')), content);
  const drawings = await Promise.all(report.figures.map(({ chart }) => svgOf(chart)));
  write(PAGE_FILE, pageOf(report, drawings));
  for (const [index, { name }] of report.figures.entries()) write(`${name}.svg`, drawings[index]);
  for (const table of [report.opening ?? [], ...report.comparisons, ...report.details].flat()) {
    write(`${table.name}.md`, asMarkdown(table));
    write(`${table.name}.csv`, asCsv(table));
    write(`${table.name}.tex`, asLatex(table));
  }
  return join(out, PAGE_FILE);
}
