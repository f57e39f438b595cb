// The paragraphs of each kind of document. The libraries take a while to load, so each is loaded when it is needed.
import { readFileSync } from 'node:fs';
import { unzipSync } from 'fflate';
import type { StructuredTextItem } from 'unpdf';
import { UserError } from '../errors.ts';
import { notice } from '../progress.ts';
import { LINE_BREAK, megabytes, readText } from './text-file.ts';

export interface Paragraph {
  text: string;
  /** Counted from 1. Only a PDF has pages. */
  page?: number;
}

/** The most that a document may hold, on disk or as a Word file's unpacked text. */
export const MAX_REPORT_SIZE: number = 100 * 2 ** 20;

const FRONT_MATTER = /^---\r?\n(?=[\w-]+:).*?\n---\r?\n/s;
const BLOCK_TAG = /^(p|h\d|li|ul|ol|tr|div|pre|blockquote|table)$/;
const SENTENCE_END = /\p{Sentence_Terminal}[\p{Pe}\p{Pf}"']*$/u;
const LIST_ITEM = /^([-*•▪◦–]|\d{1,2}[.)])\s/;
/** A line this long, as a share of the longest beside it, may have been wrapped. */
const FULL_LINE = 0.7;
/** Narrower lines than this, in characters, are taken for a list. */
const NARROWEST_COLUMN = 30;
/** Lines that are further apart than this, in font sizes, are in different paragraphs. */
const WIDEST_LINE_SPACING = 1.8;

export async function readPlainText(path: string, encoding?: string): Promise<Paragraph[]> {
  const blocks = readText(path, encoding)
    .replace(new RegExp(LINE_BREAK, 'g'), '\n')
    .split(/\n\s*\n/);
  return blocks.flatMap((block) => unwrap(block.split('\n'))).map((text) => ({ text }));
}

export async function readMarkdown(path: string, encoding?: string): Promise<Paragraph[]> {
  const { marked } = await import('marked');
  return splitHtml(await marked.parse(readText(path, encoding).replace(FRONT_MATTER, '')));
}

export async function readWord(path: string): Promise<Paragraph[]> {
  const buffer = readFileSync(path);
  let size = 0;
  unzipSync(buffer, {
    filter({ name, originalSize }) {
      if (/\.(xml|rels)$/.test(name)) size += originalSize;
      return false;
    },
  });
  if (size > MAX_REPORT_SIZE) {
    throw new UserError(`${path} unpacks to over ${megabytes(MAX_REPORT_SIZE)}, the limit for a document. Split it.`);
  }
  // Mammoth's raw text has no footnotes, and runs words together at a line break. Its HTML has neither fault.
  const { default: mammoth } = await import('mammoth');
  const convertImage = mammoth.images.imgElement(async () => ({ src: '' }));
  const { value } = await mammoth.convertToHtml({ buffer }, { convertImage, includeEmbeddedStyleMap: false });
  return splitHtml(value.replace(/<a href="#(foot|end)note-[^>]*>[^<]*<\/a>/g, ''));
}

export async function readPdf(path: string): Promise<Paragraph[]> {
  const { extractTextItems } = await import('unpdf');
  const { items: pages } = await extractTextItems({ data: new Uint8Array(readFileSync(path)), verbosity: 0 }).catch(
    (error: Error) => {
      throw error.name === 'PasswordException'
        ? new UserError(`${path} needs a password. Save it without one.`)
        : error;
    },
  );
  const blank = pages.flatMap((items, index) => (items.some(({ str }) => /\p{L}/u.test(str)) ? [] : [index + 1]));
  if (blank.length === pages.length) {
    throw new UserError(
      `${path} has no text, so it is probably a scan. Run it through text recognition (OCR) first, such as ocrmypdf.`,
    );
  }
  if (blank.length > 0) notice(`${path}: these pages have no text, and may be scans: ${blank.join(', ')}.`);
  return pages.flatMap((items, index) =>
    groupLines(items)
      .flatMap(unwrap)
      .map((text) => ({ text, page: index + 1 })),
  );
}

/** A page's lines in blocks. A block ends at a gap, or where the size of the type changes. */
function groupLines(items: StructuredTextItem[]): string[][] {
  const lines: StructuredTextItem[][] = [[]];
  for (const item of items) {
    lines[lines.length - 1].push(item);
    if (item.hasEOL) lines.push([]);
  }
  const blocks: string[][] = [];
  let previous: StructuredTextItem | undefined;
  for (const line of lines) {
    // The longest piece speaks for the line, and not a bullet or a footnote's mark.
    const [main] = line.filter(({ str }) => str.trim()).sort((a, b) => b.str.length - a.str.length);
    if (!main) continue;
    const continues =
      previous &&
      Math.abs(previous.fontSize - main.fontSize) < 0.5 &&
      previous.y - main.y < WIDEST_LINE_SPACING * main.fontSize;
    if (!continues) blocks.push([]);
    blocks[blocks.length - 1].push(line.map(({ str }) => str).join(''));
    previous = main;
  }
  return blocks;
}

/** Joins lines that were wrapped, and leaves apart headings, the items of a list and messages on lines of their own. */
function unwrap(untrimmed: string[]): string[] {
  const lines = untrimmed.map((line) => line.trim());
  const width = lines.reduce((longest, { length }) => Math.max(longest, length), NARROWEST_COLUMN);
  const paragraphs: string[][] = [];
  for (const [index, line] of lines.entries()) {
    const previous = lines[index - 1] ?? '';
    const isWrapped = previous.length >= FULL_LINE * width && !SENTENCE_END.test(previous) && !LIST_ITEM.test(line);
    if (isWrapped) paragraphs[paragraphs.length - 1].push(line);
    else paragraphs.push([line]);
  }
  return paragraphs.map((own) => own.join('\n').replace(/(?<=\p{L})[-\u00ad]\n(?=\p{Ll})/gu, ''));
}

/** A row of a table is one paragraph, as its cells mean little apart. */
async function splitHtml(html: string): Promise<Paragraph[]> {
  const { Parser } = await import('htmlparser2');
  const paragraphs: Paragraph[] = [{ text: '' }];
  let [openCells, isHidden] = [0, false];
  const append = (text: string): void => {
    if (!isHidden) paragraphs[paragraphs.length - 1].text += text;
  };
  const crossTag = (tag: string, opens: boolean): void => {
    if (tag === 'td' || tag === 'th') openCells += opens ? 1 : -1;
    if (tag === 'script' || tag === 'style') isHidden = opens;
    if (BLOCK_TAG.test(tag) && openCells === 0) paragraphs.push({ text: '' });
    else if (BLOCK_TAG.test(tag) || /^(br|td|th)$/.test(tag)) append(' ');
  };
  new Parser({
    ontext: append,
    onopentagname: (tag) => crossTag(tag, true),
    onclosetag: (tag) => crossTag(tag, false),
  }).end(html);
  return paragraphs;
}
