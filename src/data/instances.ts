// One sentence with two entities, from a row in any of the known layouts.
import { UserError } from '../errors.ts';
import { getCell, getText, type Row } from './columns.ts';
import { isObject, shown } from './json.ts';
import { isBlank, parseList } from './labels.ts';
import { type Instance, type Located, locateMentions, type Mention, type Span } from './mentions.ts';

const EXAMPLES =
  '{"text": "Paris is in France", "head": "Paris", "tail": "France"}, or as in FewRel ' +
  '{"tokens": ["Paris", "in", "France"], "h": ["Paris", "", [[0]]], "t": ["France", "", [[2]]]}';
/** Far above any sentence. It bounds the search for mentions. */
const MAX_SENTENCE_LENGTH = 100_000;
const MAX_NAME_LENGTH = 1000;
/** Two letters of a script that joins no words to the front of a name. */
const WITHIN_WORD = /^[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}]{2}$/u;
const INLINE_TAG = /(<\/?e[12]>)/i;

type Role = 'head' | 'tail';

type Part = 'text' | Role | 'relation';

/** The names of a table's columns, where they are not the usual ones. */
export interface InstanceColumns extends Partial<Record<Part, string>> {
  /** Whether a column such as `subj_end` gives an entity's last word, or the one after it. */
  ends?: 'inclusive' | 'exclusive';
}

export const USUAL_COLUMNS: Record<Part, string[]> = {
  text: ['text', 'sentence'],
  head: ['head', 'h', 'subject', 'subj'],
  tail: ['tail', 't', 'object', 'obj'],
  relation: ['relation', 'label'],
};

export interface ParsedInstance extends Located {
  /** Says so if the words at an entity's span are not its name. */
  disagreement?: string;
}

/** An entity as a row gives it: by its name, its span, or both. */
interface Entity {
  name?: string;
  span?: Span;
}

export function parseInstance(row: Row, columns: InstanceColumns = {}): ParsedInstance {
  if (row.fault) throw new UserError(row.fault);
  const cell = columns.text ? getCell(row, columns.text) : (row.cells.tokens ?? row.cells.token);
  const hasNames = typeof getCell(row, pickColumn(row, 'head', columns)) === 'string';
  const isWords = columns.text ? Array.isArray(cell) : cell !== undefined && !(hasNames && hasText(row));
  return isWords ? parseWords(row, cell, columns) : parseText(row, columns);
}

/** The column that the user has named, or else the first of the usual ones that the row has. */
export function pickColumn(row: Row, role: Part, columns: InstanceColumns): string {
  const usual = USUAL_COLUMNS[role];
  return columns[role] ?? usual.find((name) => getCell(row, name) !== undefined) ?? usual[0];
}

function hasText(row: Row): boolean {
  return USUAL_COLUMNS.text.some((name) => getCell(row, name) !== undefined);
}

function parseWords(row: Row, cell: unknown, columns: InstanceColumns): ParsedInstance {
  const tokens = parseList(cell);
  if (!tokens) throw malformed(row, `"tokens" must be a list of words, and holds ${shown(cell)}`);
  const [head, tail] = (['head', 'tail'] as const).map((role) => {
    const { name, span } = readEntity(row, role, columns);
    if (!span) {
      const column = pickColumn(row, role, columns);
      const shapes = '[name, id, [[word indices]]] or {"pos": [start, end]}';
      throw malformed(row, `the ${role} must be ${shapes}, and "${column}" holds ${shown(getCell(row, column))}`);
    }
    const fitted = fitSpan(row, role, { name, span }, ({ start, end }) => tokens.slice(start, end).join(' '));
    const { start, end } = fitted.span;
    if (start >= 0 && start < end && end <= tokens.length) return fitted;
    throw new UserError(
      `${row.place}: the ${role} runs from word ${start} to word ${end - 1}, and the sentence has ${tokens.length} words. ` +
        'Count words from 0.',
    );
  });
  const instance: Instance = { tokens, head: head.span, tail: tail.span };
  return { instance, isAmbiguous: false, isPartial: false, disagreement: head.disagreement ?? tail.disagreement };
}

function parseText(row: Row, columns: InstanceColumns): ParsedInstance {
  const column = pickColumn(row, 'text', columns);
  const text = getText(row, column);
  if (!text.trim()) throw malformed(row, `there is no sentence in "${column}" or "tokens"`);
  if (text.length > MAX_SENTENCE_LENGTH) {
    throw new UserError(`${row.place}: the text has over ${MAX_SENTENCE_LENGTH} characters. Give one sentence.`);
  }
  if (INLINE_TAG.test(text)) return parseInlineTags(row, text);

  const characters = [...text];
  const read = ({ start, end }: Span): string => characters.slice(start, end).join('');
  const cutsWord = (edge: number): boolean => edge > 0 && WITHIN_WORD.test(read({ start: edge - 1, end: edge + 1 }));
  let disagreement: string | undefined;
  let isPartial = false;
  const [head, tail] = (['head', 'tail'] as const).map((role): Mention => {
    const { name = '', span } = readEntity(row, role, columns);
    if (name.length > MAX_NAME_LENGTH)
      throw new UserError(`${row.place}: the ${role} has over ${MAX_NAME_LENGTH} characters.`);
    if (!span) return name;
    if (!name) {
      // With no name to check it against, a span that was counted in another way shows by where it cuts.
      isPartial ||= cutsWord(span.end);
      if (!cutsWord(span.start)) return span;
      disagreement ??=
        `${row.place}: the ${role}, ${shown(read(span))}, starts within a word. ` +
        "Count characters from 0, or give the entity's name too.";
      return span;
    }
    const fitted = fitSpan(row, role, { name, span }, read);
    disagreement ??= fitted.disagreement;
    return fitted.disagreement ? name : fitted.span;
  });
  const located = locateMentions(text, head, tail, row.place);
  return { ...located, isPartial: isPartial || located.isPartial, disagreement };
}

/** As in SemEval: `<e1>Lima</e1> is in <e2>Peru</e2>`. */
function parseInlineTags(row: Row, tagged: string): ParsedInstance {
  let text = '';
  const positions = new Map<string, number[]>();
  for (const [index, piece] of tagged.split(INLINE_TAG).entries()) {
    if (index % 2 === 0) text += piece;
    else positions.getOrInsert(piece.toLowerCase(), []).push([...text].length);
  }
  const [head, tail] = ['e1', 'e2'].map((tag): Span => {
    const [starts = [], ends = []] = [positions.get(`<${tag}>`), positions.get(`</${tag}>`)];
    if (starts.length === 1 && ends.length === 1) return { start: starts[0], end: ends[0] };
    throw new UserError(`${row.place}: the sentence must have one <${tag}> and one </${tag}>.`);
  });
  return locateMentions(text, head, tail, row.place);
}

function readEntity(row: Row, role: Role, columns: InstanceColumns): Entity {
  const column = pickColumn(row, role, columns);
  const cell = getCell(row, column);
  // FewRel, in its own files and as the hub has it.
  if (Array.isArray(cell)) return { name: String(cell[0] ?? ''), span: spanFirstMention(row, role, cell[2]) };
  if (isObject(cell) && cell.indices)
    return { name: String(cell.text ?? ''), span: spanFirstMention(row, role, cell.indices) };
  // OpenNRE.
  if (isObject(cell)) {
    const [start, end] = isIntegers(cell.pos) && cell.pos.length === 2 ? cell.pos : [];
    return { name: String(cell.name ?? ''), span: start === undefined ? undefined : { start, end } };
  }

  const name = getText(row, column).trim();
  const prefixes = [column, role === 'head' ? 'subj' : 'obj'];
  const start = readPosition(
    row,
    prefixes.flatMap((prefix) => [`${prefix}_start`, `${prefix}_offset`]),
  );
  if (start === undefined) return { name };
  // TACRED's ends are inclusive.
  const last = readPosition(row, [`${prefixes[1]}_end`]);
  const end = last ?? readPosition(row, [`${column}_end`]);
  const isInclusive = columns.ends ? columns.ends === 'inclusive' : last !== undefined;
  return { name, span: { start, end: end === undefined ? start + [...name].length : end + Number(isInclusive) } };
}

/** FewRel lists the words of every mention, of which the first is taken. */
function spanFirstMention(row: Row, role: Role, mentions: unknown): Span | undefined {
  const words: unknown = Array.isArray(mentions) ? mentions[0] : undefined;
  if (!isIntegers(words) || words.length === 0) return undefined;
  if (words.every((index, offset) => index === words[0] + offset))
    return { start: words[0], end: words[0] + words.length };
  throw new UserError(
    `${row.place}: the ${role} is at words ${shown(words)}, which are not consecutive. ` +
      'List each word of the mention, such as [[3, 4, 5]].',
  );
}

/** The whole number in whichever of the columns are filled. */
function readPosition(row: Row, columns: string[]): number | undefined {
  const filled = columns.filter((column) => !isBlank(getText(row, column)));
  const numbers = new Set(filled.map((column) => Number(getText(row, column))));
  const [position] = numbers;
  if (numbers.size === 0 || (numbers.size === 1 && Number.isInteger(position))) return position;
  throw new UserError(`${row.place}: ${filled.join(' and ')} must hold one whole number, counted from 0, or be empty.`);
}

/** A span must cover its name. The name also shows whether the span's end is the last item or the one after it. */
function fitSpan(
  row: Row,
  role: Role,
  { name, span }: Entity & { span: Span },
  read: (span: Span) => string,
): { span: Span; disagreement?: string } {
  const spell = (text: string): string =>
    text
      .normalize('NFKC')
      .toLowerCase()
      .replace(/-[lr][rsc]b-|[\s\p{P}]/gu, '');
  if (!name) return { span };
  const fitting = [span, { ...span, end: span.end + 1 }].find(
    (each) => spell(read(each)) === spell(name) && read(each),
  );
  if (fitting) return { span: fitting };
  const disagreement = `${row.place}: the ${role} is named ${shown(name)}, but ${shown(read(span))} is at its position, ${span.start}.`;
  return { span, disagreement: `${disagreement} Count from 0.` };
}

function isIntegers(value: unknown): value is number[] {
  return Array.isArray(value) && value.every(Number.isInteger);
}

function malformed({ place }: Row, cause: string): UserError {
  return new UserError(`${place}: ${cause}. An instance looks like ${EXAMPLES}.`);
}
