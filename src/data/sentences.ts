// Wikimedia's segmenter knows abbreviations. `Intl.Segmenter` would end a sentence at "Dr." and at every initial.
import { readFileSync } from 'node:fs';
import { initSync, segment } from 'sentencex-wasm';

initSync({ module: readFileSync(new URL(import.meta.resolve('sentencex-wasm/sentencex_wasm_bg.wasm'))) });

/** Pieces that join up to the text again, with the white space between sentences. */
export function splitSentences(text: string): string[] {
  return segment('en', text.toWellFormed());
}
