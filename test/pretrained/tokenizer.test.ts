import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { isObject } from '../../src/data/json.ts';
import { loadTokenizer } from '../../src/formats/tokenizer.ts';
import { resolveModel } from '../../src/hub/resolve-model.ts';
import { markerIds, TextMaker } from '../../src/models/raps/texts.ts';
import { packageRoot } from '../../src/paths.ts';

const BERT = 'google-bert/bert-base-uncased';
const MODERNBERT = 'answerdotai/ModernBERT-base';
const MPNET = 'sentence-transformers/all-mpnet-base-v2';
const MODELS = [
  BERT,
  MODERNBERT,
  MPNET,
  'FacebookAI/xlm-roberta-base',
  'FacebookAI/roberta-base',
  'sentence-transformers/all-MiniLM-L6-v2',
  'sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2',
];
const IDENTIFIER = /^[A-Z]?\d+$/;

// Model-written.
const SENTENCES = [
  '«\u00a0L’eau n’est plus potable\u00a0», a déclaré la sœur du maire\u202f; 12\u202f500 foyers sont touchés\u202f!',
  'Les bénéﬁciaires aﬄuent vers l’hôpital de Ségou… déjà saturé à 140\u00a0% depuis le 1ᵉʳ août (n°\u00a03).',
  'À Noël, où iront les élèves déplacés\u00a0? Ça coûte 3,50\u00a0€ par m², c’est‑à‑dire trop — même pour l’ŒUVRE.',
  'L’aide humani\u00adtaire arrive\u200b à N’Djaména\r\npar 38\u00a0℃ ; ½ ration par personne.',
  '¿Cuántos niños siguen sin escolarizar en Nariño? ¡Más de 4\u00a0000, según el 2.º informe!',
  '“La sequía agravó la desnutrición”, señaló la 1.ª brigada; el desagüe quedó insuﬁciente y el ﬂujo cesó…',
  'En la región del Chocó, ‘casi nadie’ recibió atención médica –ni agua– durante veintiún días.',
  "They've said it's 3.5km;  we'll see\tif\n\nthe road's open. ",
  'ΟΔΟΣ ΠΡΟΣ ΤΟΥΣ ΣΕΙΣΜΟΠΛΗΚΤΟΥΣ, İstanbul, Straße, ǅ',
  '洪水 𠀀𠮷野家 a\u{2b820}b\u{2b920}c ｶﾞｷﾞ ＡＢＣ～ 한국어 น้ำท่วม बाढ़ فَيَضان',
  '👩‍🚒 🇭🇹 ❤️ 👍🏽 ™️ a\u0085b\ufeffc\u0000d\ufffde\u2028f ▁g▁▁h',
  '[CLS] a[SEP]b [MASK] [unused0] <s>c</s> d <mask> <unk> <pad> constructor __proto__',
  `${'a'.repeat(100)} ${'a'.repeat(101)} ${'.'.repeat(70)} ${'ha'.repeat(500)}`,
  '',
];

interface Corpus<Item> {
  texts: Item[];
  words: Item[];
}

const scratch = mkdtempSync(join(tmpdir(), 'tokenizer-'));
const corpus = await gatherCorpus();
afterAll(() => rmSync(scratch, { recursive: true }));

const counts = `${corpus.texts.length} texts and ${corpus.words.length} words`;

test.each(MODELS)(`%s gives the Rust library's ids on ${counts}`, async (id) => {
  await expectRustIds((await resolveModel(id, { weights: false })).folder);
});

test(`${BERT} gives them from vocab.txt alone`, async () => {
  const { folder } = await resolveModel(BERT, { weights: false });
  // The hub's vocab.txt is not downloaded beside a tokenizer.json, which holds the same list.
  const { vocab } = JSON.parse(readFileSync(join(folder, 'tokenizer.json'), 'utf8')).model;
  const tokens = Object.keys(vocab).sort((a, b) => vocab[a] - vocab[b]);
  writeFileSync(join(scratch, 'vocab.txt'), `${tokens.join('\n')}\n`);
  await expectRustIds(scratch);
});

test.each([BERT, MODERNBERT])('%s reads a text after a prompt as it reads the two joined', async (id) => {
  const { folder } = await resolveModel(id, { weights: false });
  const [plain, prompted] = [loadTokenizer(folder), loadTokenizer(folder, 'search query: ')];
  const texts = SENTENCES.slice(0, 7);
  for (const text of texts) {
    expect([...prompted.opening, ...prompted.encode(text)]).toEqual([
      ...plain.opening,
      ...plain.encode(`search query: ${text}`),
    ]);
  }
  prompted.save(join(scratch, id));
  await expectRustIds(join(scratch, id), { texts, words: texts[0].split(' ') });
});

test("ModernBERT has one token for each of RAPS's marks", async () => {
  const tokenizer = loadTokenizer((await resolveModel(MODERNBERT, { weights: false })).folder);
  const findIds = (...tokens: string[]) => tokens.map(tokenizer.findId);
  expect(markerIds(tokenizer, 'markers')).toEqual([50285, 50286, 50287, 50288]);
  expect(markerIds(tokenizer, 'spans')).toEqual(findIds('Ġ[', 'Ġ]', 'Ġ{', 'Ġ}'));
});

test("RAPS masks with MPNet's own mask token, and not with the [MASK] that is left in its vocabulary", async () => {
  const tokenizer = loadTokenizer((await resolveModel(MPNET, { weights: false })).folder);
  expect(new TextMaker(tokenizer, 128, 'brackets').mask).toBe(30526);
});

async function expectRustIds(folder: string, strings = corpus): Promise<void> {
  const corpusFile = join(scratch, 'corpus.json');
  writeFileSync(corpusFile, JSON.stringify(strings));
  const script = join(packageRoot, 'scripts/tokenizer_ids.py');
  const python = promisify(execFile)(process.env.PYTHON ?? 'python3', [script, folder, corpusFile], {
    maxBuffer: 2 ** 29,
  });
  const tokenizer = loadTokenizer(folder);
  const ours = { texts: strings.texts.map(tokenizer.encode), words: strings.words.map(tokenizer.encodeWord) };
  const rust: Corpus<number[]> & { frame: number[] } = JSON.parse((await python).stdout);
  expect([...tokenizer.opening, tokenizer.sep]).toEqual(rust.frame);
  for (const kind of ['texts', 'words'] as const) {
    const differing = strings[kind]
      .map((text, index) => ({ text, ours: ours[kind][index].join(), rust: rust[kind][index].join() }))
      .filter((ids) => ids.ours !== ids.rust);
    expect(differing.slice(0, 5), `${differing.length} ${kind} differ`).toEqual([]);
  }
}

async function gatherCorpus(): Promise<Corpus<string>> {
  const sentences = SENTENCES.flatMap((text) => [text, text.normalize('NFD'), text.toUpperCase()]);
  const characters = fc.constantFrom(...new Set(sentences.join('')));
  const mixtures = await fc.sample(fc.string({ unit: characters, maxLength: 12 }), { seed: 1, numRuns: 3000 });
  const texts = new Set([...sentences, ...mixtures]);
  const words = new Set([...texts].flatMap((text) => text.split(' ')));
  const collect = (value: unknown, key?: string): void => {
    if (key === 'tokens') for (const word of value as string[]) words.add(word);
    else if (typeof value === 'string' && !IDENTIFIER.test(value)) texts.add(value);
    else if (Array.isArray(value)) for (const item of value) collect(item);
    else if (isObject(value)) {
      for (const [name, item] of Object.entries(value)) {
        // FewRel 2.0 names its relations by their keys.
        collect(name.replaceAll('_', ' '));
        collect(item, name);
      }
    }
  };
  for (const folder of [join(packageRoot, 'examples'), process.env.DATA_DIR]) {
    for (const document of folder ? documentsUnder(folder) : []) collect(JSON.parse(document));
  }
  // A word of white space has no ids here by design, where byte-level BPE would give it some.
  return { texts: [...texts], words: [...words].filter((word) => word.trim()) };
}

function documentsUnder(folder: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => /\.jsonl?$/.test(name))
    .flatMap((name) => {
      const text = readFileSync(join(folder, name), 'utf8');
      return name.endsWith('.jsonl') ? text.split('\n').filter((line) => line.trim()) : [text];
    });
}
