// The JavaScript library's normalisers and pre-tokenisers, mended where they differ from the Rust library's.
import {
  ByteLevelPreTokenizer,
  MetaspacePreTokenizer,
  SequenceNormalizer,
  SequencePreTokenizer,
} from '@huggingface/tokenizers';
import { charsmapNormalizer } from './tokenizer-charsmap.ts';
import type { ComponentSpec } from './tokenizer-files.ts';

export type Normalizer = (text: string) => string;
export type PreTokenizer = (text: string, options: unknown) => string[];

// The library's own declarations do not resolve under NodeNext.
declare module '@huggingface/tokenizers' {
  export const SequenceNormalizer: new (spec: object) => Normalizer;
  export const SequencePreTokenizer: new (spec: object) => PreTokenizer;
  export const MetaspacePreTokenizer: new (spec: object) => PreTokenizer & { replacement: string };
  export const ByteLevelPreTokenizer: new (spec: object) => PreTokenizer & { pattern: RegExp };
}

const CONTROL = /(?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\p{Cs}\ufffd]/gu;
const CJK =
  /[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]/gu;

export function normalizerOf(spec: ComponentSpec | null): Normalizer {
  switch (spec?.type) {
    case 'Sequence': {
      const steps = (spec.normalizers ?? []).map(normalizerOf);
      return (text) => steps.reduce((result, step) => step(result), text);
    }
    case 'BertNormalizer':
      return (text) => normalizeForBert(text, spec);
    case 'Precompiled':
      return charsmapNormalizer(String(spec.precompiled_charsmap ?? ''));
    default:
      return new SequenceNormalizer({ normalizers: [spec] });
  }
}

/** `forWords` makes byte-level BPE read its input as a word that follows a space. */
export function preTokenizerOf(spec: ComponentSpec | null, forWords: boolean): PreTokenizer {
  switch (spec?.type) {
    case 'Sequence': {
      const steps = (spec.pretokenizers ?? []).map((step) => preTokenizerOf(step, forWords));
      return (text, options) => steps.reduce((parts, step) => parts.flatMap((part) => step(part, options)), [text]);
    }
    case 'WhitespaceSplit':
      return (text) => text.match(/\P{White_Space}+/gu) ?? [];
    case 'Metaspace':
      return metaspace(spec);
    case 'ByteLevel':
      return byteLevel({ ...spec, add_prefix_space: forWords || spec.add_prefix_space });
    default:
      return new SequencePreTokenizer({ pretokenizers: [spec] });
  }
}

/** The library misses CJK beyond U+FFFF, and writes a final sigma where Rust lowers each letter alone. */
function normalizeForBert(original: string, spec: ComponentSpec): string {
  let text = original;
  if (spec.clean_text) text = text.replace(CONTROL, '').replace(/[^\S ]/g, ' ');
  if (spec.handle_chinese_chars) text = text.replace(CJK, ' $& ');
  if (spec.strip_accents ?? spec.lowercase) text = text.normalize('NFD').replace(/\p{Mn}/gu, '');
  return spec.lowercase ? text.replaceAll('Σ', 'σ').toLowerCase() : text;
}

/** The library marks spaces, but does not split at the marks. */
function metaspace(spec: ComponentSpec): PreTokenizer {
  const library = new MetaspacePreTokenizer(spec);
  const beforeMark = new RegExp(`(?=${library.replacement})`);
  return (text, options) => {
    const [marked] = library(text, options);
    return spec.split === false || !marked.includes(library.replacement, 1) ? [marked] : marked.split(beforeMark);
  };
}

/** JavaScript's `\s` takes in U+FEFF and leaves out U+0085. */
function byteLevel(spec: ComponentSpec): PreTokenizer {
  const library = new ByteLevelPreTokenizer(spec);
  const source = library.pattern.source.replaceAll('\\s', '\\p{White_Space}').replaceAll('\\S', '\\P{White_Space}');
  library.pattern = new RegExp(source, 'gu');
  return library;
}
