// Reads reports, or a folder of them, as passages of a few sentences.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { extname, join } from 'node:path';
import { groupsWithin } from '../collections.ts';
import { UserError } from '../errors.ts';
import { isFile } from '../files.ts';
import { notice } from '../progress.ts';
import { findColumn } from './columns.ts';
import { MAX_REPORT_SIZE, type Paragraph, readMarkdown, readPdf, readPlainText, readWord } from './document-formats.ts';
import { splitSentences } from './sentences.ts';
import { LINE_BREAK, megabytes, readChunks, unreadable } from './text-file.ts';

export interface Passage extends Paragraph {
  file: string;
  /** Its position in the file, counted from 1. */
  passage: number;
}

const READERS: Record<string, (path: string, encoding?: string) => Promise<Paragraph[]>> = {
  '.txt': readPlainText,
  '.md': readMarkdown,
  '.markdown': readMarkdown,
  '.docx': readWord,
  '.pdf': readPdf,
};
const KINDS = 'txt, Markdown, docx or PDF';
const OTHER_DOCUMENT = /\.(doc|odt|rtf|pages)$/i;
/** Hidden files, and the lock that Word keeps beside an open document. */
const LITTER = /^(\.|~\$|Thumbs\.db$|desktop\.ini$)/;
/** In characters: about as long as an excerpt of HumSet. A longer sentence stays whole. */
const PASSAGE_LENGTH = 500;
const MAX_NAMES_LISTED = 5;

/** By its name alone. */
export function mayBeDocument(path: string): boolean {
  return isFolder(path) || Object.hasOwn(READERS, extname(path).toLowerCase()) || OTHER_DOCUMENT.test(path);
}

/** Spreadsheets save tables as .txt too, so one that starts as JSON, or with a header that has `textColumn`, is none. */
export async function isDocument(path: string, textColumn: string | string[], encoding?: string): Promise<boolean> {
  if (extname(path).toLowerCase() !== '.txt') return mayBeDocument(path);
  const names = [textColumn].flat();
  for await (const opening of readChunks(path, encoding)) {
    const lines = opening.trimStart().split(LINE_BREAK, 10);
    const namesText = (line: string): boolean =>
      line.split(/[\t,;|]/).some((cell) => findColumn(names, cell.replaceAll('"', '')));
    // A sentence may have "text" between commas.
    const hasHeader = lines.some(
      (line, index) => (line.includes('\t') || (index === 0 && !/, .*[.!]\s*$/.test(line))) && namesText(line),
    );
    return !hasHeader && !/^\s*(\[\s*)?\{/.test(opening);
  }
  return true;
}

/** In a folder, a document that cannot be read is named and left out, so that it does not cost the others. */
export async function* readPassages(path: string, encoding?: string): AsyncGenerator<Passage> {
  if (!isFolder(path)) return yield* await readDocument(path, encoding);
  const files = listFiles(path);
  const documents = files.filter((file) => Object.hasOwn(READERS, extname(file).toLowerCase()));
  if (documents.length === 0) throw new UserError(`${path} has no ${KINDS} files. To read a table, name its file.`);
  const others = files.filter((file) => !documents.includes(file));
  if (others.length > 0) notice(`Left out, as they are not ${KINDS}: ${listNames(others)}.`);

  const failed: string[] = [];
  for (const file of documents) {
    yield* await readDocument(file, encoding).catch((error: UserError) => {
      notice(error.message);
      failed.push(file);
      return [];
    });
  }
  if (failed.length === documents.length) throw new UserError(`No document in ${path} could be read.`);
  if (failed.length > 0) notice(`Left out, as they could not be read: ${listNames(failed)}.`);
}

async function readDocument(file: string, encoding?: string): Promise<Passage[]> {
  if (OTHER_DOCUMENT.test(file)) throw new UserError(`${file}: save it as ${KINDS}.`);
  try {
    if (statSync(file).size > MAX_REPORT_SIZE) {
      throw new UserError(`${file} is over ${megabytes(MAX_REPORT_SIZE)}, the limit for a document. Split it.`);
    }
    const passages = (await READERS[extname(file).toLowerCase()](file, encoding)).flatMap(cutParagraph);
    if (passages.length === 0) throw new UserError(`${file} has no text. Check that it is the right file.`);
    return passages.map(({ page, text }, index) => ({ file, page, passage: index + 1, text }));
  } catch (error) {
    throw unreadable(file, error, 'Check that it opens, and save it again.');
  }
}

/** Cuts between sentences. What has no letters, such as a page's number, is no passage. */
function cutParagraph({ text, page }: Paragraph): Paragraph[] {
  return groupsWithin(splitSentences(text.replace(/\s+/g, ' ')), PASSAGE_LENGTH, ({ length }) => length)
    .map((group) => ({ text: group.join('').trim(), page }))
    .filter((passage) => /\p{L}/u.test(passage.text));
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

/** With those of its subfolders, in order of name. A link to a folder is not followed. */
function listFiles(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !LITTER.test(name))
    .sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      return entry.isDirectory() ? listFiles(path) : [path].filter(isFile);
    });
}

function listNames(files: string[]): string {
  const more = files.length - MAX_NAMES_LISTED;
  return files.slice(0, MAX_NAMES_LISTED).join(', ') + (more > 0 ? `, and ${more} more` : '');
}
