import { join } from 'node:path';
import { type EncoderConfig, MIN_LENGTH } from '../config/common.ts';
import { fromFile, fromSeed, type WeightSource } from '../engine/parameters.ts';
import { UserError } from '../errors.ts';
import { hashFile, isFile, readJson, writeJson } from '../files.ts';
import type { Architecture } from '../formats/architecture.ts';
import { type EncoderReference, getFingerprint, RANDOM } from '../formats/encoder-reference.ts';
import { hashWeights } from '../formats/shards.ts';
import type { TensorFile } from '../formats/tensor-file.ts';
import { loadTokenizer, type Tokenizer } from '../formats/tokenizer.ts';
import { readDeclaredPrompt } from '../formats/tokenizer-files.ts';
import { openWeights } from '../formats/weights.ts';
import { resolveModel } from '../hub/resolve-model.ts';
import { FAMILIES, findFamily } from '../models/encoder/known-families.ts';
import { notice } from '../progress.ts';

/** An encoder's files, found and downloaded but not yet loaded. */
export interface Pretrained {
  reference: EncoderReference;
  folder: string;
  architecture: Architecture;
  /** Absent for a random start. */
  weightsFile?: string;
  prompt?: string;
}

export async function findEncoder(
  config: EncoderConfig,
  seed: number,
  { takesDeclaredPrompt = true } = {},
): Promise<Pretrained> {
  const { model, revision, weights, init } = config;
  if (weights && init === 'random') {
    throw new UserError('encoder.weights is given, but encoder.init is random. Set encoder.init to pretrained.');
  }
  if (weights && !isFile(weights)) {
    throw new UserError(`encoder.weights: there is no file ${weights}. Give a safetensors or PyTorch checkpoint.`);
  }
  const checkConfig = (folder: string): Architecture => readSuitableArchitecture(folder, config);
  const found = await resolveModel(model, { revision, weights: init === 'pretrained' && !weights, checkConfig });
  const { folder } = found;
  const prompt = config.prompt ?? (takesDeclaredPrompt ? announcePrompt(folder, model) : undefined);
  const files = { folder, architecture: checkConfig(folder), prompt };
  if (init === 'random') {
    notice('The encoder starts from random weights, as encoder.init is random.');
    const configHash = await hashFile(join(folder, 'config.json'));
    return { reference: { model, revision: `${RANDOM}${seed}:${configHash}` }, ...files };
  }

  const weightsFile = (weights ?? found.weightsFile) as string;
  const reference: EncoderReference = { model, revision: found.revision ?? (await hashWeights(weightsFile)) };
  if (weights) reference.weights = { path: weights, hash: await hashWeights(weights) };
  return { reference, ...files, weightsFile };
}

function announcePrompt(folder: string, model: string): string | undefined {
  const prompt = readDeclaredPrompt(folder);
  if (prompt) notice(`Each text starts with ${JSON.stringify(prompt)}, as ${model} asks. encoder.prompt changes that.`);
  return prompt;
}

/** What a run's result depends on, of its encoder. */
export function identifyEncoder({ reference, prompt }: Pretrained, { max_length }: EncoderConfig): object {
  return { weights: getFingerprint(reference), max_length, prompt: prompt || undefined };
}

/** `learning_rate: auto`. AdamW moves each weight by about the rate, which changes a wider or deeper encoder by more. */
export function chooseLearningRate({ hidden_size: width, num_hidden_layers: depth }: Architecture): number {
  if (width > 768) return 2e-5;
  return width <= 512 || depth <= 6 ? 1.5e-4 : 5e-5;
}

export function readArchitecture(folder: string): Architecture {
  const path = join(folder, 'config.json');
  const config = { model_type: FAMILIES[0].type, ...readJson<object>(path) };
  const family = FAMILIES.find(({ type }) => type === config.model_type);
  if (!family) {
    const known = FAMILIES.map(({ name }) => name).join(', ');
    throw new UserError(
      `${path}: model_type is ${JSON.stringify(config.model_type)}. Use an encoder of one of these families: ${known}.`,
    );
  }
  const parsed = family.schema.safeParse(config);
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    throw new UserError(`${path}: ${issue.path.join('.')}: ${issue.message}. Use a standard ${family.name} encoder.`);
  }
  if (parsed.data.hidden_size % parsed.data.num_attention_heads !== 0) {
    throw new UserError(`${path}: the hidden size is not a multiple of the number of heads. Correct one of them.`);
  }
  return parsed.data;
}

function readSuitableArchitecture(folder: string, { model, max_length }: EncoderConfig): Architecture {
  const architecture = readArchitecture(folder);
  const longest = findFamily(architecture).findMaxLength(architecture);
  if (max_length <= longest) return architecture;
  throw new UserError(`encoder.max_length is ${max_length}, but ${model} reads at most ${longest} tokens. Lower it.`);
}

export function tokenizerOf({ folder, architecture, prompt }: Pretrained, maxLength = Infinity): Tokenizer {
  const tokenizer = loadTokenizer(folder, prompt);
  const promptLength = tokenizer.opening.length - 1;
  if (maxLength - promptLength < MIN_LENGTH) {
    throw new UserError(
      `The prompt takes ${promptLength} of a text's ${maxLength} tokens. Shorten encoder.prompt, or raise encoder.max_length.`,
    );
  }
  if (tokenizer.size <= architecture.vocab_size) return tokenizer;
  throw new UserError(
    `${folder}: the tokenizer has ${tokenizer.size} tokens, but vocab_size in config.json is ${architecture.vocab_size}. ` +
      'Use the tokenizer that belongs to this model.',
  );
}

export interface EncoderWeights {
  source: WeightSource;
  has(name: string): boolean;
}

export async function openEncoderWeights(encoder: Omit<Pretrained, 'folder'>): Promise<EncoderWeights> {
  if (!encoder.weightsFile) {
    return { source: fromSeed(Number(encoder.reference.revision.split(':')[1])), has: () => true };
  }
  const file = withStandardNames(await openWeights(encoder.weightsFile), encoder.architecture);
  return { source: fromFile(file), has: (name) => file.shapes.has(name) };
}

/**
 * Checkpoints differ in their prefix, and old ones call LayerNorm's weight and bias gamma and beta. A head's names have
 * no prefix, so each tensor is offered both with the family's and without.
 */
export function withStandardNames(file: TensorFile, architecture: Architecture): TensorFile {
  const { prefix } = findFamily(architecture);
  const anyPrefix = new RegExp(`^(module\\.)?((${FAMILIES.map((family) => family.prefix).join('|')})\\.)?`);
  const storedNames = new Map(
    [...file.shapes.keys()].flatMap((stored) => {
      const bare = stored
        .replace(anyPrefix, '')
        .replace(/\.gamma$/, '.weight')
        .replace(/\.beta$/, '.bias');
      return [bare, `${prefix}.${bare}`].map((name) => [name, stored]);
    }),
  );
  return {
    path: file.path,
    shapes: new Map([...storedNames].map(([name, stored]) => [name, file.shapes.get(stored) as number[]])),
    read: (name, rows) => file.read(storedNames.get(name) ?? name, rows),
  };
}

/** Writes an encoder's config and tokenizer as transformers does. */
export function describeEncoder(folder: string, architecture: Architecture, tokenizer: Tokenizer): void {
  // The source's own classes and precision are not those of the weights saved here.
  const { architectures, dtype, torch_dtype, ...kept } = architecture;
  writeJson(join(folder, 'config.json'), kept);
  tokenizer.save(folder);
}
