import { range } from '../../collections.ts';
import type { Instance } from '../../data/mentions.ts';
import type { RelationText } from '../../data/relations.ts';
import type { Tokenizer } from '../../formats/tokenizer.ts';

/** Token ids, and the two sets of positions whose mean states, side by side, make the text's vector. */
export interface Text {
  ids: number[];
  halves: [number[], number[]];
}

export interface Sentence extends Text {
  instance: Instance;
  shortened: boolean;
}

/**
 * How entities are marked and read: as in the paper, or by brackets and the mean of all that lies within them. With
 * `spans` the tail has braces. With `brackets` both look alike, so a reversed pair's vector has its halves swapped.
 */
export type Entities = 'markers' | 'spans' | 'brackets';

const BRACKETS = { spans: '[]{}', brackets: '[][]' };

/**
 * The ids that open and close the head, then the tail. The paper's are BERT's unused tokens, or four past the
 * vocabulary's end. Brackets need no training to be read as marks.
 */
export function markerIds(tokenizer: Tokenizer, entities: Entities = 'markers'): number[] {
  if (entities !== 'markers')
    return [...BRACKETS[entities]].map((bracket) => tokenizer.encodeWord(bracket).at(-1) as number);
  const unused = range(4).flatMap((index) => tokenizer.findId(`[unused${index}]`) ?? []);
  return unused.length === 4 ? unused : range(4).map((index) => tokenizer.size + index);
}

/** In the paper, a sentence's vector is the states of its two opening markers. */
export function sentenceAt(ids: number[], head: number, tail: number): Text {
  return { ids, halves: [[head], [tail]] };
}

/** A relation's vector is the state of [CLS], and the mean over its tokens. */
export function relationOf(ids: number[]): Text {
  return { ids, halves: [[0], range(ids.length)] };
}

/** Turns instances and relation texts into what the encoder reads. */
export class TextMaker {
  readonly tokenizer: Tokenizer;
  readonly maxLength: number;
  /** What stands for an entity in a relation's text. */
  readonly mask: number;
  /** How many tokens fit between the opening and the last [SEP]. */
  private readonly room: number;
  private readonly entities: Entities;
  private readonly markers: number[];
  private readonly sentences = new Map<string, Sentence>();

  constructor(tokenizer: Tokenizer, maxLength: number, entities: Entities = 'markers') {
    this.tokenizer = tokenizer;
    this.maxLength = maxLength;
    this.room = maxLength - tokenizer.opening.length - 1;
    // MPNet's vocabulary keeps BERT's [MASK] beside its own.
    this.mask = tokenizer.findId('<mask>') ?? tokenizer.findId('[MASK]') ?? tokenizer.sep;
    this.entities = entities;
    this.markers = markerIds(tokenizer, entities);
  }

  /** Equal instances give the same object, so that inference encodes them once. */
  distinctSentence(instance: Instance): Sentence {
    const key = JSON.stringify(instance);
    const sentence = this.sentences.get(key) ?? this.sentence(instance);
    this.sentences.set(key, sentence);
    return sentence;
  }

  sentence(instance: Instance): Sentence {
    const { tokens, head, tail } = instance;
    const boundaries = [head.start, head.end, tail.start, tail.end];
    const markerPositions: number[] = [];
    const pieces: number[] = [];
    for (let word = 0; word <= tokens.length; word++) {
      // An entity closes before its neighbour opens.
      for (const marker of [3, 1, 0, 2]) {
        if (boundaries[marker] === word) markerPositions[marker] = pieces.push(this.markers[marker]) - 1;
      }
      if (word < tokens.length) for (const piece of this.tokenizer.encodeWord(tokens[word])) pieces.push(piece);
    }

    const kept = nearestPositions(pieces.length, markerPositions, this.room);
    const { opening, sep } = this.tokenizer;
    const ids = [...opening, ...kept.map((position) => pieces[position]), sep];
    const [headOpen, headClose, tailOpen, tailClose] = markerPositions.map(
      (position) => opening.length + kept.indexOf(position),
    );
    const span = (open: number, close: number): number[] => range(close + 1).slice(open);
    const text: Text =
      this.entities !== 'markers'
        ? { ids, halves: [span(headOpen, headClose), span(tailOpen, tailClose)] }
        : sentenceAt(ids, headOpen, tailOpen);
    return { ...text, instance, shortened: kept.length < pieces.length };
  }

  /**
   * `[CLS] name [SEP] description [SEP]`, or `[CLS] name [SEP]`. With `brackets` the name stands between two masked
   * entities, and is read as a sentence is, so that it has a direction.
   */
  relation({ name, description }: RelationText): Text {
    const { tokenizer, room } = this;
    const { opening, sep } = tokenizer;
    const encode = (text: string): number[] => text.split(/\s+/).flatMap((word) => tokenizer.encodeWord(word));
    const frame = (heading: number[]): number[] => {
      const body = description ? [...heading, sep, ...encode(description)] : heading;
      return [...opening, ...body.slice(0, room), sep];
    };
    if (this.entities !== 'brackets') return relationOf(frame(encode(name)));

    const [open, close] = this.markers;
    const blank = [open, this.mask, close];
    const between = encode(name).slice(0, room - 2 * blank.length);
    const findBlank = (start: number): number[] => blank.map((_, offset) => opening.length + start + offset);
    const halves: Text['halves'] = [findBlank(0), findBlank(blank.length + between.length)];
    return { ids: frame([...blank, ...between, ...blank]), halves };
  }
}

/** The `limit` positions nearest to any anchor, in order: a long sentence loses what is far from both entities. */
function nearestPositions(length: number, anchors: number[], limit: number): number[] {
  if (length <= limit) return range(length);
  const distances = range(length).map((position) => Math.min(...anchors.map((anchor) => Math.abs(position - anchor))));
  return range(length)
    .sort((a, b) => distances[a] - distances[b])
    .slice(0, limit)
    .sort((a, b) => a - b);
}
