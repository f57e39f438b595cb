// From a tag for each word, such as B-PER, I-PER or O, to entities.
import type { Entity } from '../../data/entities.ts';

/** Reads IO, BIO, BIOES and BILOU. As in transformers, an I- tag that continues nothing starts an entity. */
export function decodeTags(tags: string[]): Entity[] {
  const entities: Entity[] = [];
  let open: Entity | undefined;
  for (const [word, tag] of tags.entries()) {
    const [, prefix = 'I', type] = /^(?:([BIESLU])-)?(.*)$/s.exec(tag) as string[];
    if (tag === 'O') {
      open = undefined;
      continue;
    }
    if (open?.type !== type || 'BSU'.includes(prefix)) {
      open = { start: word, end: word, type };
      entities.push(open);
    }
    open.end++;
    if ('ESLU'.includes(prefix)) open = undefined;
  }
  return entities;
}
