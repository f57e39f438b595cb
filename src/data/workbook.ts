// One sheet of an xlsx file, with each cell as the sheet shows it.
import { readFileSync } from 'node:fs';
import { convertBinary } from '@borgar/xlsx-convert';
import { unzipSync } from 'fflate';
import { format, isDateFormat } from 'numfmt';
import { range } from '../collections.ts';
import { UserError } from '../errors.ts';
import { findColumn, quoteNames, type Row } from './columns.ts';
import { ambiguity, noteRows, setting } from './messages.ts';
import { findHeader, hasHeading, type Line, MAX_TITLE_LINES, readTable, type TableOptions } from './table.ts';
import { MAX_DOCUMENT_SIZE, megabytes, unreadable } from './text-file.ts';

const MAX_CELLS = 50_000_000;
/** Excel shows these two built-in formats as the reader's country writes dates, so the file does not say how. */
const LOCAL_DATES: Record<string, string> = { 'm/d/yy': 'yyyy-mm-dd', 'm/d/yy h:mm': 'yyyy-mm-dd hh:mm' };
const DAYS_FROM_1900_TO_1904 = 1462;

type Workbook = Awaited<ReturnType<typeof convertBinary>>;
type Sheet = Workbook['sheets'][number];
type Options = TableOptions & { sheet?: string };

export async function* readWorkbookRows(path: string, options: Options): AsyncGenerator<Row> {
  const workbook = await openWorkbook(path);
  const sheet = chooseSheet(path, workbook, options);
  if (!sheet) return;
  const file = `${path}, sheet "${sheet.name}"`;
  const lines = readLines(file, workbook, sheet);
  const opening = lines.slice(0, MAX_TITLE_LINES).map(({ values }) => values);
  let header = findHeader(opening, options.headings);
  if (header < 0) return;
  // In a header of two rows, the text's heading is merged over both, and the lower row names the columns.
  const ranges = (sheet.merges ?? []).map(parseRange);
  header = Math.min(
    lines.length - 1,
    Math.max(header, ...ranges.filter(({ top }) => top === header).map(({ bottom }) => bottom)),
  );

  const merged = ranges.filter(({ top }) => top > header);
  const width = lines[header].values.length;
  const banners = new Set(
    merged.filter(({ left, right }) => width > 1 && right - left + 1 >= width).map(({ top }) => top),
  );
  const uncalculated = Object.entries(sheet.cells ?? {}).filter(([, { f, v }]) => f !== undefined && v == null);
  const notes = [
    ...noteRows('Merged cells fill their range', merged.filter(({ top }) => !banners.has(top)).map(toLine)),
    ...noteRows(
      'Passed over as headings that span the table',
      [...banners].map((top) => toLine({ top })),
    ),
    ...noteRows(
      'Formulas are empty until the workbook is opened and saved',
      [...new Set(uncalculated.map(([address]) => parseRange(address).top))].map((top) => toLine({ top })),
    ),
  ];
  for (const message of notes) options.note(message);
  const body = lines.filter((_, index) => index > header && !banners.has(index));
  yield* readTable({ file, unit: 'row', header: lines[header].values }, body, options);
}

const toLine = ({ top }: { top: number }): { line: number } => ({ line: top + 1 });

async function openWorkbook(path: string): Promise<Workbook> {
  try {
    const bytes = readFileSync(path);
    // The library has no limit of its own. This reads the archive's index, and unpacks nothing.
    let size = 0;
    unzipSync(bytes, {
      filter({ originalSize }) {
        size += originalSize;
        return false;
      },
    });
    if (size <= MAX_DOCUMENT_SIZE) return await convertBinary(bytes, path);
    throw new UserError(`${path} unpacks to over ${megabytes(MAX_DOCUMENT_SIZE)}. Save the sheet as "CSV UTF-8".`);
  } catch (error) {
    throw unreadable(path, error, 'Open it, and save it again as xlsx without a password.');
  }
}

/** The sheet that is named, or else the only visible one that could hold the table. */
function chooseSheet(path: string, { sheets }: Workbook, { sheet: wanted, headings }: Options): Sheet | undefined {
  const names = sheets.map(({ name }) => name);
  if (wanted !== undefined) {
    const name = findColumn(names, wanted);
    if (name !== undefined) return sheets[names.indexOf(name)];
    throw new UserError(`${path} has no sheet "${wanted}". Its sheets are: ${quoteNames(names)}.`);
  }
  const listOpening = ({ cells = {} }: Sheet): string[] =>
    Object.entries(cells).flatMap(([address, { v }]) => (v && parseRange(address).top < MAX_TITLE_LINES ? `${v}` : []));
  const filled = sheets.filter((sheet) => !sheet.hidden && listOpening(sheet).length > 0);
  const headed = filled.filter((sheet) => hasHeading(listOpening(sheet), headings));
  const candidates = headed.length > 0 ? headed : filled;
  if (candidates.length < 2) return candidates[0];
  throw ambiguity(
    `${path} has ${candidates.length} sheets that could hold the rows.`,
    candidates.map(({ name }) => [`they are in sheet "${name}"`, setting('sheet', name)]),
  );
}

/** The rectangle of a sheet's filled cells, in which a merged value fills its range. */
function readLines(file: string, workbook: Workbook, { cells = {}, merges = [] }: Sheet): Line[] {
  const filled = Object.entries(cells)
    .filter(([, { v }]) => v != null && v !== '')
    .map(([address, cell]) => ({ ...parseRange(address), address, cell }));
  let [width, height] = [0, 0];
  for (const { top, left, address } of filled) {
    [width, height] = [Math.max(width, left + 1), Math.max(height, top + 1)];
    if (width * height > MAX_CELLS) {
      throw new UserError(`${file}: with cell ${address}, it spans over ${MAX_CELLS} cells. Clear any stray ones.`);
    }
  }
  const grid = range(height).map(() => new Array<string>(width).fill(''));
  for (const { top, left, cell } of filled) {
    grid[top][left] = showValue(cell.v, workbook.styles?.[cell.s ?? 0]?.numberFormat, workbook);
  }
  for (const { top, left, bottom, right } of merges.map(parseRange)) {
    for (const values of grid.slice(top, bottom + 1)) values.fill(grid[top][left], left, right + 1);
  }
  return grid.map((values, index) => ({ number: index + 1, values }));
}

function showValue(value: unknown, pattern = 'General', { calculationProperties }: Workbook): string {
  if (typeof value === 'boolean') return String(value).toUpperCase();
  if (typeof value !== 'number') return String(value);
  // The General format rounds a number to its column's width, which would spoil a long id.
  if (/^(General|@)$/i.test(pattern)) return String(Number.isInteger(value) ? value : Number(value.toPrecision(15)));
  const isDate = isDateFormat(pattern) && /[dy]/i.test(pattern.replace(/\[.*?\]|".*?"/g, ''));
  const days = isDate && calculationProperties?.epoch === 1904 ? DAYS_FROM_1900_TO_1904 : 0;
  return format(LOCAL_DATES[pattern] ?? pattern, value + days, { throws: false }).trim();
}

/** `A2:B5` or `A2`, counted from 0. */
function parseRange(address: string): { top: number; left: number; bottom: number; right: number } {
  const [first, last = first] = address.split(':').map((corner) => {
    const letters = [...corner.replace(/[^A-Z]/g, '')];
    const column = letters.reduce((total, letter) => 26 * total + letter.charCodeAt(0) - 64, 0);
    return { row: Number(corner.replace(/\D/g, '')) - 1, column: column - 1 };
  });
  return { top: first.row, left: first.column, bottom: last.row, right: last.column };
}
