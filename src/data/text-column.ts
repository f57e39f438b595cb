// Finds the column that holds the text, where no setting names it.
import { mean } from '../collections.ts';
import { UserError } from '../errors.ts';
import { findColumn, getCell, hasColumn, listColumns, missingColumn, quoteNames, type Row } from './columns.ts';
import { isObject, shown } from './json.ts';
import { isBlank, isList } from './labels.ts';
import { ambiguity, setting } from './messages.ts';

/** In order of preference. */
export const TEXT_NAMES: string[] = ['excerpt', 'text', 'sentence', 'message'];
export const ROWS_TO_SAMPLE = 1000;
/** Words, or pairs of characters in a script without spaces. */
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]{1,2}|\S*\p{L}\S*/gu;
const MIN_WORDS = 3;

/** The column that is `named`; or the one with a usual name; or the only one that holds sentences. */
export function findTextColumn(file: string, rows: Row[], named?: string, ignored: string[] = []): string {
  if (named !== undefined && hasColumn(rows, named)) return named;
  const sample = rows.slice(0, ROWS_TO_SAMPLE);
  const columns = listColumns(sample).filter((column) => !findColumn(ignored, column));
  const usual = TEXT_NAMES.find((name) => findColumn(columns, name) && !holdsNumbers(sample, name));
  if (usual && named === undefined) return usual;
  if (!usual) refuseMissingHeader(file, sample);
  if (named !== undefined) throw missingColumn(file, sample, named, 'data.text');

  const paths = columns.flatMap((column) => {
    const cell = sample[0].cells[column];
    return isObject(cell) ? Object.keys(cell).map((key) => `${column}.${key}`) : column;
  });
  const candidates = paths.filter((path) => holdsSentences(sample.map((row) => getCell(row, path))));
  if (candidates.length === 1) return candidates[0];
  if (candidates.length === 0) {
    throw new UserError(`${file} has no column of sentences. Name the text as data.text: one of ${quoteNames(paths)}.`);
  }
  throw ambiguity(
    `${file} has ${candidates.length} columns of sentences.`,
    candidates.map((path) => [
      `the text is "${path}", such as ${shown(getCell(sample[0], path))}`,
      setting('text', path),
    ]),
  );
}

/** A column named `sentence` or `message` may only number the rows. */
function holdsNumbers(rows: Row[], column: string): boolean {
  const filled = rows.map((row) => getCell(row, column)).filter((cell) => !isBlank(cell));
  return filled.length > 0 && filled.every((cell) => Number.isFinite(Number(cell)));
}

/** Sentences have several words, and seldom repeat. */
function holdsSentences(cells: unknown[]): boolean {
  const filled = cells.filter((cell) => !isBlank(cell));
  const texts = filled.filter((cell): cell is string => typeof cell === 'string' && !isList(cell) && cell[0] !== '{');
  if (texts.length === 0 || 2 * texts.length < filled.length || 4 * new Set(texts).size < texts.length) return false;
  return mean(texts.map((text) => text.slice(0, 200).match(WORD)?.length ?? 0)) >= MIN_WORDS;
}

/** The name of a column does not turn up among its own cells, as a label does. */
function refuseMissingHeader(file: string, rows: Row[]): void {
  const columns = rows[0]?.header?.columns ?? [];
  if (!columns.some((column) => rows.some(({ cells }) => cells[column] === column))) return;
  throw new UserError(
    `${file} has no header: its first row, ${quoteNames(columns)}, is like the rows below it. ` +
      'Add a first row that names the columns, such as text and labels.',
  );
}
