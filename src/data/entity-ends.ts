// TACRED's ends are inclusive, but those of the hub's copy are not, and neither says which it is.
import { getCell, type Row } from './columns.ts';
import { USUAL_COLUMNS } from './instances.ts';
import { shown } from './json.ts';
import { parseList } from './labels.ts';
import { ambiguity, setting } from './messages.ts';

/** Among this many entities, one is a single word. */
const ENOUGH_FOR_ONE_WORD = 100;

/** Holds rows back until they show that their ends are inclusive, and asks if they do not. */
export async function* requireInclusiveEnds(rows: AsyncIterable<Row>, file: string): AsyncGenerator<Row> {
  const held: Row[] = [];
  const entities: string[][] = [];
  let isSettled = false;
  for await (const row of rows) {
    held.push(row);
    if (!isSettled && !row.fault) {
      const own = readEntities(row);
      isSettled = !own || own.some(({ length }) => length <= 1);
      entities.push(...(own ?? []));
    }
    if (isSettled) yield* held.splice(0);
    else if (entities.length === ENOUGH_FOR_ONE_WORD) break;
  }
  // The word after a name is seldom capitalised.
  const endWithinNames = entities.every((words) => /^\p{Lu}/u.test(words.at(-1) ?? ''));
  if (isSettled || (endWithinNames && entities.length < ENOUGH_FOR_ONE_WORD)) return yield* held;
  const [head] = entities;
  throw ambiguity(`${file}: "subj_end" can be an entity's last word, or the one after it.`, [
    [`the first head is ${shown(head.join(' '))}`, setting('columns.ends', 'inclusive')],
    [`it is ${shown(head.slice(0, -1).join(' '))}`, setting('columns.ends', 'exclusive')],
  ]);
}

/** The words of the head and the tail, if the ends are inclusive. Undefined in other layouts, and where names decide. */
function readEntities(row: Row): string[][] | undefined {
  const tokens = parseList(getCell(row, 'tokens') ?? getCell(row, 'token'));
  if (!tokens || getCell(row, 'subj_end') === undefined) return undefined;
  if (USUAL_COLUMNS.head.some((column) => getCell(row, column))) return undefined;
  const readIndex = (column: string): number => Number(getCell(row, column));
  return ['subj', 'obj'].map((role) => tokens.slice(readIndex(`${role}_start`), readIndex(`${role}_end`) + 1));
}
