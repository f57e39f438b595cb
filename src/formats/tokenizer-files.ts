import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isObject, type JsonObject, parseJson } from '../data/json.ts';
import { LINE_BREAK, readText } from '../data/text-file.ts';
import { UserError } from '../errors.ts';

const BRACKETED_TOKENS = {
  pad_token: '[PAD]',
  unk_token: '[UNK]',
  cls_token: '[CLS]',
  sep_token: '[SEP]',
  mask_token: '[MASK]',
};
const ANGLED_TOKENS = {
  pad_token: '<pad>',
  unk_token: '<unk>',
  cls_token: '<s>',
  sep_token: '</s>',
  mask_token: '<mask>',
};
export const PROMPTS_FILE = 'config_sentence_transformers.json';
const WORD_PIECE_CLASS = /^(Bert|DistilBert|Electra)Tokenizer(Fast)?$/;
const CONVERT = "Write a tokenizer.json with transformers' AutoTokenizer.from_pretrained(…).save_pretrained(…).";

/** A normaliser or pre-tokeniser, as `tokenizer.json` describes it. */
export interface ComponentSpec extends JsonObject {
  type: string;
  normalizers?: ComponentSpec[];
  pretokenizers?: ComponentSpec[];
}

interface AddedToken {
  id: number;
  content: string;
  special?: boolean;
}

/** The content of `tokenizer.json`. */
export interface TokenizerSpec extends JsonObject {
  added_tokens: AddedToken[];
  normalizer: ComponentSpec | null;
  pre_tokenizer: ComponentSpec | null;
}

export function readTokenizerSpec(folder: string): TokenizerSpec {
  const settings = readOptionalJson(join(folder, 'tokenizer_config.json')) ?? {};
  const spec =
    (readOptionalJson(join(folder, 'tokenizer.json')) as TokenizerSpec) ?? buildWordPieceSpec(folder, settings);
  return {
    ...spec,
    truncation: null,
    padding: null,
    added_tokens: withAddedTokens(spec.added_tokens ?? [], folder, settings),
    normalizer: withBertSettings(spec.normalizer, settings),
  };
}

export function writeTokenizerSpec(spec: TokenizerSpec, folder: string): void {
  const added = new Set(spec.added_tokens.map(({ content }) => content));
  const named = [BRACKETED_TOKENS, ANGLED_TOKENS].flatMap(Object.entries).filter(([, token]) => added.has(token));
  const settings = {
    // This class takes tokenizer.json as it stands, and needs no model config beside it.
    tokenizer_class: 'PreTrainedTokenizerFast',
    add_prefix_space: spec.pre_tokenizer?.add_prefix_space,
    ...Object.fromEntries(named),
  };
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'tokenizer.json'), JSON.stringify(spec));
  writeFileSync(join(folder, 'tokenizer_config.json'), `${JSON.stringify(settings, null, 2)}\n`);
}

/** Puts the last of the tokens after each text, and the others before it. */
export function withFrame(spec: TokenizerSpec, tokens: AddedToken[]): TokenizerSpec {
  const pieces = tokens.map(({ content }) => ({ SpecialToken: { id: content, type_id: 0 } }));
  const [first, second] = ['A', 'B'].map((id) => [{ Sequence: { id, type_id: 0 } }, pieces.at(-1)]);
  const single = [...pieces.slice(0, -1), ...first];
  const special_tokens = Object.fromEntries(
    tokens.map(({ id, content }) => [content, { id: content, ids: [id], tokens: [content] }]),
  );
  return {
    ...spec,
    post_processor: { type: 'TemplateProcessing', single, pair: [...single, ...second], special_tokens },
  };
}

/** What sentence-transformers puts before every text. Its other prompts are for uses that the caller names, such as search. */
export function readDeclaredPrompt(folder: string): string | undefined {
  const path = join(folder, PROMPTS_FILE);
  const { prompts, default_prompt_name: name } = readOptionalJson(path) ?? {};
  if (name === undefined || name === null) return undefined;
  const prompt = isObject(prompts) ? prompts[String(name)] : undefined;
  if (typeof prompt === 'string') return prompt;
  throw new UserError(
    `${path}: default_prompt_name is ${JSON.stringify(name)}, but there is no such prompt. Set encoder.prompt.`,
  );
}

function readOptionalJson(path: string): JsonObject | undefined {
  if (!existsSync(path)) return undefined;
  const value = parseJson(readText(path), path);
  if (!isObject(value)) throw new UserError(`${path} does not hold a JSON object. Fetch the model again.`);
  return value;
}

/** As in transformers, `tokenizer_config.json` has the last word on how BERT normalises. */
function withBertSettings(normalizer: ComponentSpec | null, settings: JsonObject): ComponentSpec | null {
  if (normalizer?.type !== 'BertNormalizer' || settings.tokenizer_class === 'PreTrainedTokenizerFast')
    return normalizer;
  return {
    ...normalizer,
    lowercase: settings.do_lower_case ?? normalizer.lowercase,
    strip_accents: settings.strip_accents ?? normalizer.strip_accents,
    handle_chinese_chars: settings.tokenize_chinese_chars ?? normalizer.handle_chinese_chars,
  };
}

/** What transformers builds from `vocab.txt` alone. */
function buildWordPieceSpec(folder: string, settings: JsonObject): TokenizerSpec {
  if (settings.tokenizer_class && !WORD_PIECE_CLASS.test(String(settings.tokenizer_class))) {
    throw new UserError(
      `${folder} has no tokenizer.json, which its ${settings.tokenizer_class} needs here. ${CONVERT}`,
    );
  }
  const ids = readVocabulary(folder);
  const { cls_token: cls, sep_token: sep, unk_token: unk } = BRACKETED_TOKENS;
  return {
    version: '1.0',
    added_tokens: Object.values(BRACKETED_TOKENS)
      .filter((content) => ids.has(content))
      .map((content) => describeToken({ id: ids.get(content) as number, content, special: true })),
    normalizer: {
      type: 'BertNormalizer',
      clean_text: true,
      handle_chinese_chars: true,
      strip_accents: null,
      lowercase: true,
    },
    pre_tokenizer: { type: 'BertPreTokenizer' },
    post_processor: { type: 'BertProcessing', cls: [cls, ids.get(cls)], sep: [sep, ids.get(sep)] },
    decoder: { type: 'WordPiece', prefix: '##', cleanup: true },
    model: {
      type: 'WordPiece',
      unk_token: unk,
      continuing_subword_prefix: '##',
      max_input_chars_per_word: 100,
      vocab: Object.fromEntries(ids),
    },
  };
}

function readVocabulary(folder: string): Map<string, number> {
  const path = join(folder, 'vocab.txt');
  if (!existsSync(path)) throw new UserError(`${folder} has neither tokenizer.json nor vocab.txt. ${CONVERT}`);
  const lines = readText(path).split(LINE_BREAK);
  if (lines.at(-1) === '') lines.pop();
  const ids = new Map(lines.map((token, id) => [token, id]));
  const missing = [BRACKETED_TOKENS.unk_token, BRACKETED_TOKENS.cls_token, BRACKETED_TOKENS.sep_token].find(
    (token) => !ids.has(token),
  );
  if (missing) throw new UserError(`${path} has no ${missing} line, so it is not a WordPiece vocabulary. ${CONVERT}`);
  return ids;
}

/** Tokens that were added to a vocabulary later. Older versions of transformers list them in a file of their own. */
function withAddedTokens(known: AddedToken[], folder: string, settings: JsonObject): AddedToken[] {
  const older = Object.entries(readOptionalJson(join(folder, 'added_tokens.json')) ?? {});
  const newer = Object.entries(settings.added_tokens_decoder ?? {});
  const tokens: AddedToken[] = [
    ...known,
    ...newer.map(([id, token]) => describeToken({ id: Number(id), ...token })),
    ...older.map(([content, id]) => describeToken({ id: Number(id), content, special: false })),
  ];
  return [...Map.groupBy(tokens, ({ content }) => content).values()].map(([first]) => first);
}

function describeToken(token: AddedToken): AddedToken {
  return { ...{ single_word: false, lstrip: false, rstrip: false, normalized: !token.special }, ...token };
}
