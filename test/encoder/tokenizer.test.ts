import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { loadTokenizer } from '../../src/formats/tokenizer.ts';

const scratch = mkdtempSync(join(tmpdir(), 'tokenizer-'));
afterAll(() => rmSync(scratch, { recursive: true }));

function folderWith(files: Record<string, string | object>): string {
  const folder = mkdtempSync(join(scratch, 'model-'));
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return folder;
}

const words = '[PAD] [UNK] [CLS] [SEP] [MASK] cafe ##s Café , οδοσ 𠀀 __proto__'.split(' ');
const wordPiece = { 'vocab.txt': `${words.join('\r\n')}\r\n` };

const robertaFrame = {
  added_tokens: ['<s>', '</s>', '<unk>'].map((content, id) => ({ id, content, special: true })),
  normalizer: null,
  post_processor: { type: 'RobertaProcessing', cls: ['<s>', 0], sep: ['</s>', 1] },
  decoder: null,
};
const byteLevel = {
  ...robertaFrame,
  pre_tokenizer: { type: 'ByteLevel', add_prefix_space: false },
  model: { type: 'BPE', vocab: { '<s>': 0, '</s>': 1, '<unk>': 2, a: 3, Ġ: 4, Ġa: 5 }, merges: ['Ġ a'] },
};
const unigram = {
  ...robertaFrame,
  normalizer: { type: 'Precompiled', precompiled_charsmap: charsmapOf('\t', ' ') },
  pre_tokenizer: { type: 'Metaspace', replacement: '▁' },
  model: {
    type: 'Unigram',
    unk_id: 2,
    vocab: ['<s>', '</s>', '<unk>', '▁', 'a', '▁a', 'a▁a'].map((piece) => [piece, -1]),
  },
};

/** A SentencePiece character map with one rule, for a character of one byte. */
function charsmapOf(character: string, replacement: string): string {
  const byte = character.charCodeAt(0);
  const units = new Uint32Array(768);
  units[0] = 256 << 10;
  units[256 ^ byte] = ((256 ^ byte ^ 512) << 10) | 0x100 | byte;
  units[512] = 0x80000000;
  const trie = Uint32Array.of(units.byteLength, ...units);
  return Buffer.concat([Buffer.from(trie.buffer), Buffer.from(`${replacement}\0`)]).toString('base64');
}

describe('vocab.txt alone', () => {
  const tokenizer = loadTokenizer(folderWith(wordPiece));

  test('gives its size and special ids', () => {
    expect(tokenizer).toMatchObject({ size: 12, opening: [2], sep: 3 });
    expect(['__proto__', 'constructor'].map(tokenizer.findId)).toEqual([11, undefined]);
  });

  test('lowers case and strips accents, unless its settings say not to', () => {
    expect(tokenizer.encode('Cafés,\u00a0tea[SEP]')).toEqual([5, 6, 8, 1, 3]);
    const cased = loadTokenizer(folderWith({ ...wordPiece, 'tokenizer_config.json': { do_lower_case: false } }));
    expect(cased.encode('Cafés')).toEqual([7, 6]);
  });

  test('follows the Rust library on final sigma and CJK beyond U+FFFF', () => {
    expect(tokenizer.encode('ΟΔΟΣ cafe𠀀')).toEqual([9, 5, 10]);
  });

  test('knows tokens that were added later', () => {
    const extended = loadTokenizer(folderWith({ ...wordPiece, 'added_tokens.json': { covid: 12 } }));
    expect([extended.size, extended.encode('COVID cafe')]).toEqual([13, [12, 5]]);
  });
});

test('byte-level BPE puts a space before a word, and none before a text', () => {
  const tokenizer = loadTokenizer(folderWith({ 'tokenizer.json': byteLevel }));
  expect(['a', '<s>', ' \u00a0'].map(tokenizer.encodeWord)).toEqual([[5], [0], []]);
  expect(tokenizer.encode('a a')).toEqual([3, 5]);
});

test('a prompt opens every text, is saved with the tokenizer, and gives way to another', () => {
  const saved = folderWith({});
  loadTokenizer(folderWith({ 'tokenizer.json': byteLevel }), 'a ').save(saved);
  const tokenizer = loadTokenizer(saved);
  expect([tokenizer.opening, tokenizer.encode('a a'), tokenizer.encode('')]).toEqual([[0, 3], [5, 5], []]);
  expect(loadTokenizer(saved, 'aa').opening).toHaveLength(3);
  expect(loadTokenizer(saved, '').opening).toEqual([0]);
});

describe('Unigram', () => {
  const tokenizer = loadTokenizer(folderWith({ 'tokenizer.json': unigram }));

  test("applies the model's own character map, not NFKC", () => {
    expect(tokenizer.encode('a\ta ªª')).toEqual([5, 5, 3, 2]);
  });

  test('lets no piece span two words', () => {
    expect(tokenizer.encode('aa aa')).toEqual([5, 4, 5, 4]);
  });

  test('takes a very long word', () => {
    expect(tokenizer.encode('a'.repeat(200_000))).toHaveLength(200_000);
  });
});

test.each([
  ['cased WordPiece', { ...wordPiece, 'tokenizer_config.json': { do_lower_case: false } }],
  ['byte-level BPE', { 'tokenizer.json': byteLevel }],
  ['Unigram', { 'tokenizer.json': unigram }],
])('%s is the same after saving', (_, files) => {
  const original = loadTokenizer(folderWith(files));
  const target = join(folderWith({}), 'best');
  original.save(target);
  const copy = loadTokenizer(target);
  expect(copy).toMatchObject({ size: original.size, opening: original.opening, sep: original.sep });
  expect(copy.encode('a\ta Cafés [SEP]</s>')).toEqual(original.encode('a\ta Cafés [SEP]</s>'));
});

test.each([
  [{}, 'has neither tokenizer.json nor vocab.txt'],
  [{ 'vocab.txt': 'a\nb\n' }, 'has no [UNK] line'],
  [{ ...wordPiece, 'tokenizer_config.json': { tokenizer_class: 'BertJapaneseTokenizer' } }, 'has no tokenizer.json'],
  [{ 'tokenizer.json': '{"model": ' }, 'this is not valid JSON'],
  [{ 'tokenizer.json': {} }, 'tokenizer.json cannot be used'],
  [{ 'tokenizer.json': { ...byteLevel, post_processor: null } }, 'does not put a special token before a text'],
])('refuses folder %#', (files, message) => {
  expect(() => loadTokenizer(folderWith(files))).toThrow(message);
});
