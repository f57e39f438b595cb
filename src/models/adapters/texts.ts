import { range } from '../../collections.ts';
import type { Tokenizer } from '../../formats/tokenizer.ts';
import type { Tokens } from './tagger.ts';

/** The share of a passage that the next one repeats, so that a phrase on a boundary is whole in one of them. */
const OVERLAP = 0.25;

export class TextMaker {
  readonly tokenizer: Tokenizer;
  /** The most tokens of a text in one passage, and how far apart passages start. */
  readonly room: number;
  readonly stride: number;

  constructor(tokenizer: Tokenizer, maxLength: number) {
    this.tokenizer = tokenizer;
    this.room = maxLength - tokenizer.opening.length - 1;
    this.stride = Math.ceil(this.room * (1 - OVERLAP));
  }

  /** As much of the start as fits: what training reads, as in the HumSet paper. */
  opening(text: string): Tokens {
    return this.passageAt(this.tokenizer.encode(text), 0);
  }

  /** Passages that cover the whole text: what predicting reads. An empty text has none. */
  passages(text: string): Tokens[] {
    const pieces = this.tokenizer.encode(text);
    if (pieces.length === 0) return [];
    const lastStart = Math.max(0, pieces.length - this.room);
    const { stride } = this;
    return range(Math.ceil(lastStart / stride) + 1).map((index) =>
      this.passageAt(pieces, Math.min(index * stride, lastStart)),
    );
  }

  private passageAt(pieces: number[], start: number): Tokens {
    return { ids: [...this.tokenizer.opening, ...pieces.slice(start, start + this.room), this.tokenizer.sep] };
  }
}
