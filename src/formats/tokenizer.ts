import {
  BertNormalizer,
  Tokenizer as LibraryTokenizer,
  SequenceNormalizer,
  SequencePreTokenizer,
} from '@huggingface/tokenizers';
import { messageOf, UserError } from '../errors.ts';
import { type ComponentSpec, readTokenizerSpec, type TokenizerSpec, writeTokenizerSpec } from './tokenizer-files.ts';

const MAX_CACHED_WORDS = 200_000;
const MAX_CACHED_LENGTH = 64;
/** The ranges that the Rust library's BERT normaliser treats as Chinese characters. */
const CJK =
  /[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]/gu;

export interface Tokenizer {
  /** The highest id, plus one. */
  size: number;
  /** The ids that start every text: [CLS], and the prompt if there is one. */
  opening: number[];
  sep: number;
  findId(token: string): number | undefined;
  /** Adds no special tokens and cuts nothing. */
  encode(text: string): number[];
  /** One word of a sentence that is already split. White space alone gives no ids. */
  encodeWord(word: string): readonly number[];
  /** Writes files from which `loadTokenizer` and transformers' `AutoTokenizer` load the same tokenizer. */
  save(folder: string): void;
}

type Model = NonNullable<LibraryTokenizer['model']>;
type SequenceSpec = ConstructorParameters<typeof SequencePreTokenizer>[0];

/** A BERT, RoBERTa or XLM-R tokenizer, from a folder with `tokenizer.json` or `vocab.txt`. */
export function loadTokenizer(folder: string): Tokenizer {
  const spec = readTokenizerSpec(folder);
  const forTexts = createPipeline(spec, folder);
  const forWords: LibraryTokenizer = Object.create(forTexts);
  const pretokenizers = spec.pre_tokenizer ? [withPrefixSpace(spec.pre_tokenizer)] : [];
  forWords.pre_tokenizer = new SequencePreTokenizer({ type: 'Sequence', pretokenizers } as SequenceSpec);
  const [cls, sep] = findSpecialIds(forTexts, folder);
  return {
    size: (forTexts.model as Model).vocab.length,
    opening: [cls],
    sep,
    findId: (token) => forTexts.token_to_id(token),
    encode: (text) => forTexts.encode(text, { add_special_tokens: false }).ids,
    encodeWord: cached((word) => (word.trim() ? forWords.encode(word, { add_special_tokens: false }).ids : [])),
    save: (target) => writeTokenizerSpec(spec, target),
  };
}

function createPipeline(spec: TokenizerSpec, folder: string): LibraryTokenizer {
  try {
    const pipeline = new LibraryTokenizer(spec, {});
    splitAllChineseCharacters(pipeline.normalizer);
    cachePieces(pipeline.model as Model);
    return pipeline;
  } catch (error) {
    throw new UserError(`${folder}: tokenizer.json cannot be used (${messageOf(error)}). Fetch the model again.`);
  }
}

/** BERT puts spaces around each Chinese character, but the JavaScript library misses those beyond U+FFFF. */
function splitAllChineseCharacters(normalizer: LibraryTokenizer['normalizer']): void {
  if (normalizer instanceof SequenceNormalizer) normalizer.normalizers.forEach(splitAllChineseCharacters);
  if (normalizer instanceof BertNormalizer) {
    Object.assign(normalizer, { tokenize_chinese_chars: (text: string) => text.replace(CJK, ' $& ') });
  }
}

/** Makes byte-level BPE read its input as a word that follows a space. */
function withPrefixSpace(spec: ComponentSpec): ComponentSpec {
  if (spec.type === 'ByteLevel') return { ...spec, add_prefix_space: true };
  return { ...spec, pretokenizers: spec.pretokenizers?.map(withPrefixSpace) };
}

function cachePieces(model: Model): void {
  const encode = model.encode.bind(model);
  const splitWord = cached((word) => encode([word]));
  model.encode = (words) => words.flatMap(splitWord);
}

/** The ids that open and close a text. */
function findSpecialIds(pipeline: LibraryTokenizer, folder: string): number[] {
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
    if (results.size === MAX_CACHED_WORDS) results.clear();
    return results.getOrInsertComputed(word, compute);
  };
}
