import { Tokenizer as LibraryTokenizer } from '@huggingface/tokenizers';
import { messageOf, UserError } from '../errors.ts';
import { type Normalizer, normalizerOf, type PreTokenizer, preTokenizerOf } from './tokenizer-components.ts';
import { readTokenizerSpec, type TokenizerSpec, writeTokenizerSpec } from './tokenizer-files.ts';

const MAX_CACHED_WORDS = 200_000;
const MAX_CACHED_LENGTH = 64;

export interface Tokenizer {
  /** The highest id, plus one. */
  size: number;
  cls: number;
  sep: number;
  idOf(token: string): number | undefined;
  /** Adds no special tokens and cuts nothing. */
  encode(text: string): number[];
  /** One word of a sentence that is already split. White space alone gives no ids. */
  encodeWord(word: string): readonly number[];
  /** Writes files from which `loadTokenizer` and transformers' `AutoTokenizer` load the same tokenizer. */
  save(folder: string): void;
}

/** The parts of the library's tokenizer that are used here. Its own types do not resolve under NodeNext. */
interface Pipeline {
  normalizer: Normalizer;
  pre_tokenizer: PreTokenizer;
  model: { vocab: string[]; encode(words: string[]): string[]; tokenize?(word: string): string[] };
  encode(text: string, options: { add_special_tokens: boolean }): { ids: number[] };
  token_to_id(token: string): number | undefined;
}

/** A BERT, RoBERTa or XLM-R tokenizer, from a folder with `tokenizer.json` or `vocab.txt`. */
export function loadTokenizer(folder: string): Tokenizer {
  const spec = readTokenizerSpec(folder);
  const forTexts = pipelineOf(spec, folder);
  const forWords: Pipeline = Object.create(forTexts);
  forWords.pre_tokenizer = preTokenizerOf(spec.pre_tokenizer, true);
  const [cls, sep] = frameOf(forTexts, folder);
  return {
    size: forTexts.model.vocab.length,
    cls,
    sep,
    idOf: (token) => forTexts.token_to_id(token),
    encode: (text) => forTexts.encode(text, { add_special_tokens: false }).ids,
    encodeWord: cached((word) => (word.trim() ? forWords.encode(word, { add_special_tokens: false }).ids : [])),
    save: (target) => writeTokenizerSpec(spec, target),
  };
}

function pipelineOf(spec: TokenizerSpec, folder: string): Pipeline {
  try {
    const pipeline: Pipeline = new LibraryTokenizer(spec, {});
    pipeline.normalizer = normalizerOf(spec.normalizer);
    pipeline.pre_tokenizer = preTokenizerOf(spec.pre_tokenizer, false);
    cachePieces(pipeline.model);
    return pipeline;
  } catch (error) {
    throw new UserError(`${folder}: tokenizer.json cannot be used (${messageOf(error)}). Fetch the model again.`);
  }
}

function cachePieces(model: Pipeline['model']): void {
  const encode = model.encode.bind(model);
  // Unigram's `encode` overflows the stack on a very long word; its `tokenize` does not.
  const piecesOf = cached((word) => model.tokenize?.(word) ?? encode([word]));
  model.encode = (words) => {
    const pieces: string[] = [];
    for (const word of words) for (const piece of piecesOf(word)) pieces.push(piece);
    return pieces;
  };
}

/** The ids that open and close a text. */
function frameOf(pipeline: Pipeline, folder: string): number[] {
  const { ids } = pipeline.encode('', { add_special_tokens: true });
  if (ids.length === 2 && ids.every(Number.isInteger)) return ids;
  throw new UserError(
    `${folder}: this tokenizer does not put one special token before a text and one after it. ` +
      'Use a BERT, RoBERTa or XLM-R model.',
  );
}

function cached<Result>(compute: (word: string) => Result): (word: string) => Result {
  const results = new Map<string, Result>();
  return (word) => {
    if (word.length > MAX_CACHED_LENGTH) return compute(word);
    const known = results.get(word);
    if (known) return known;
    if (results.size === MAX_CACHED_WORDS) results.clear();
    const result = compute(word);
    results.set(word, result);
    return result;
  };
}
