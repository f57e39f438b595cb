import {
  BertNormalizer,
  Tokenizer as LibraryTokenizer,
  SequenceNormalizer,
  SequencePreTokenizer,
} from '@huggingface/tokenizers';
import { messageOf, UserError } from '../errors.ts';
import {
  type ComponentSpec,
  readTokenizerSpec,
  type TokenizerSpec,
  withFrame,
  writeTokenizerSpec,
} from './tokenizer-files.ts';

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

/**
 * From a folder with `tokenizer.json` or `vocab.txt`. A `prompt` becomes part of the tokenizer, in place of any that it
 * has, so whatever loads the saved files uses it too.
 */
export function loadTokenizer(folder: string, prompt?: string): Tokenizer {
  const stored = readTokenizerSpec(folder);
  const spec = prompt === undefined ? stored : withPrompt(stored, prompt, folder);
  const forTexts = createPipeline(spec, folder);
  const forWords: LibraryTokenizer = Object.create(forTexts);
  const pretokenizers = spec.pre_tokenizer ? [withPrefixSpace(spec.pre_tokenizer)] : [];
  forWords.pre_tokenizer = new SequencePreTokenizer({ type: 'Sequence', pretokenizers } as SequenceSpec);
  const frame = findFrame(forTexts, folder);
  return {
    size: (forTexts.model as Model).vocab.length,
    opening: frame.slice(0, -1),
    sep: frame.at(-1) as number,
    findId: (token) => forTexts.token_to_id(token),
    encode: (text) => forTexts.encode(text, { add_special_tokens: false }).ids,
    encodeWord: cached((word) => (word.trim() ? forWords.encode(word, { add_special_tokens: false }).ids : [])),
    save: (target) => writeTokenizerSpec(spec, target),
  };
}

function withPrompt(spec: TokenizerSpec, prompt: string, folder: string): TokenizerSpec {
  const pipeline = createPipeline(spec, folder);
  const frame = findFrame(pipeline, folder);
  // Byte-level BPE joins a space to the word after it, so a prompt's last space belongs to the text.
  const { ids } = pipeline.encode(prompt.replace(/ $/, ''), { add_special_tokens: false });
  if (ids.length === 0 && frame.length === 2) return spec;
  const tokens = [frame[0], ...ids, frame.at(-1) as number].map((id) => ({
    id,
    content: pipeline.id_to_token(id) as string,
  }));
  const framed = withFrame(spec, tokens);
  return prompt.endsWith(' ')
    ? { ...framed, pre_tokenizer: spec.pre_tokenizer && withPrefixSpace(spec.pre_tokenizer) }
    : framed;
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

/** The ids that open a text, and the one that closes it. */
function findFrame(pipeline: LibraryTokenizer, folder: string): number[] {
  const { ids } = pipeline.encode('', { add_special_tokens: true });
  if (ids.length >= 2 && ids.every(Number.isInteger)) return ids;
  throw new UserError(
    `${folder}: this tokenizer does not put a special token before a text and one after it. Use an encoder's tokenizer.`,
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
