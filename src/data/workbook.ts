import { readFileSync } from 'node:fs';
import { type Unzipped, unzipSync, zipSync } from 'fflate';
import readWorkbook from 'read-excel-file/node';
import { UserError } from '../errors.ts';
import { hasColumn, type Row } from './columns.ts';
import { MAX_TITLE_LINES, rowMaker } from './table.ts';
import { MAX_DOCUMENT_SIZE, megabytes, unreadable } from './text-file.ts';

const MAX_CELLS = 50_000_000;
const FILLED_CELL = /<c r="([A-Z]{1,3})(\d+)"[^<>/]*><[vif]/g;

interface Sheet {
  file: string;
  rows: string[][];
}

/** The rows of the one sheet of an xlsx file that has the `wanted` columns. Cells are text, as in its CSV. */
export async function* workbookRows(path: string, wanted: string[]): AsyncGenerator<Row> {
  const sheets = (await readSheets(path)).filter(({ rows }) => rows.length > 0);
  const headerOf = ({ rows }: Sheet, columns: string[]): number =>
    rows.slice(0, MAX_TITLE_LINES).findIndex((cells) => columns.every((column) => hasColumn(cells, column)));
  const fitting = sheets.filter((sheet) => headerOf(sheet, wanted) >= 0);
  if (fitting.length > 1) {
    throw new UserError(
      `Both ${fitting[0].file} and ${fitting[1].file} have the column "${wanted[0]}". Save one as a file of its own.`,
    );
  }
  const sheet = fitting.at(0) ?? sheets.at(0);
  if (!sheet) return;
  const { file, rows } = sheet;
  const header = fitting.length > 0 ? headerOf(sheet, wanted) : fullestOf(rows.slice(0, MAX_TITLE_LINES));
  const rowOf = rowMaker(file, rows[header], wanted);
  for (const [index, cells] of rows.entries()) {
    if (index > header && cells.some((cell) => cell.trim())) yield rowOf(`${file}, row ${index + 1}`, cells);
  }
}

async function readSheets(path: string): Promise<Sheet[]> {
  try {
    const parts = unpack(path);
    for (const xml of Object.values(parts)) refuseFarCells(path, xml);
    // The library has no limits, so it is given only what has passed them.
    const bytes = Buffer.from(zipSync(parts, { level: 0 }).buffer);
    // Numbers stay as they are stored, because a long id does not fit a float.
    const sheets = await readWorkbook(bytes, { trim: false, parseNumber: (digits) => digits });
    return sheets.map(({ sheet, data }) => ({
      file: `${path}, sheet "${sheet}"`,
      rows: data.map((cells) => cells.map(textOf)),
    }));
  } catch (error) {
    throw unreadable(path, error, 'Open it, and save it again as xlsx without a password.');
  }
}

function unpack(path: string): Unzipped {
  let size = 0;
  return unzipSync(readFileSync(path), {
    filter({ name, originalSize }) {
      if (!/\.(xml|rels)$/.test(name)) return false;
      size += originalSize;
      if (size <= MAX_DOCUMENT_SIZE) return true;
      throw new UserError(`${path} unpacks to over ${megabytes(MAX_DOCUMENT_SIZE)}. Save the sheet as "CSV UTF-8".`);
    },
  });
}

/** A sheet is read as a full rectangle, so one stray value in a far corner would fill the memory. */
function refuseFarCells(path: string, xml: Uint8Array): void {
  let [width, height] = [0, 0];
  for (const [, letters, row] of Buffer.from(xml).toString('latin1').matchAll(FILLED_CELL)) {
    width = Math.max(
      width,
      [...letters].reduce((column, letter) => 26 * column + letter.charCodeAt(0) - 64, 0),
    );
    height = Math.max(height, Number(row));
    if (width * height <= MAX_CELLS) continue;
    throw new UserError(
      `${path}: with cell ${letters}${row}, a sheet spans over ${MAX_CELLS} cells. Clear any stray ones.`,
    );
  }
}

function textOf(cell: unknown): string {
  return cell instanceof Date ? cell.toISOString().replace(/(T00:00:00)?\.000Z$/, '') : String(cell ?? '');
}

function fullestOf(rows: string[][]): number {
  const counts = rows.map((cells) => cells.filter(Boolean).length);
  return counts.indexOf(Math.max(...counts));
}
