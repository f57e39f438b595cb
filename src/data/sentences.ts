// Wikimedia's segmenter knows abbreviations. `Intl.Segmenter` would end a sentence at "Dr." and at every initial.
import { readFileSync } from 'node:fs';
import { initSync, segment } from 'sentencex-wasm';
import type { Entity } from './entities.ts';

initSync({ module: readFileSync(new URL(import.meta.resolve('sentencex-wasm/sentencex_wasm_bg.wasm'))) });

/** Pieces that join up to the text again, with the white space between sentences. */
export function splitSentences(text: string): string[] {
  return segment('en', text.toWellFormed());
}

export interface PlacedSentence {
  text: string;
  /** Where it starts in the whole text. All positions count characters as Python does. */
  start: number;
  /** Counted from the sentence's start. */
  entities?: Entity[];
}

/** Gives each sentence its share of `entities`, which must be in order. No sentence ends inside one of them. */
export function locateSentences(text: string, entities?: Entity[]): PlacedSentence[] {
  const sentences: PlacedSentence[] = [];
  let [pending, start, end] = ['', 0, 0];
  let [first, next, reach] = [0, 0, 0];
  for (const piece of splitSentences(text)) {
    pending += piece;
    end += [...piece].length;
    for (; entities?.[next] && entities[next].start < end; next++) reach = Math.max(reach, entities[next].end);
    if (reach > end) continue;
    const offset = start + pending.length - pending.trimStart().length;
    const own = entities
      ?.slice(first, next)
      .map((each) => ({ ...each, start: each.start - offset, end: each.end - offset }));
    if (pending.trim()) sentences.push({ text: pending.trim(), start: offset, entities: own });
    [pending, start, first] = ['', end, next];
  }
  return sentences;
}
