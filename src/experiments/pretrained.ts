import { join } from 'node:path';
import type { EncoderConfig } from '../config/common.ts';
import { fromFile, fromSeed, type WeightSource } from '../engine/parameters.ts';
import { UserError } from '../errors.ts';
import { hashFile, isFile, writeJson } from '../files.ts';
import { type Architecture, readArchitecture } from '../formats/architecture.ts';
import { type EncoderReference, RANDOM } from '../formats/encoder-reference.ts';
import { hashWeights } from '../formats/shards.ts';
import type { TensorFile } from '../formats/tensor-file.ts';
import { loadTokenizer, type Tokenizer } from '../formats/tokenizer.ts';
import { openWeights } from '../formats/weights.ts';
import { resolveModel } from '../hub/resolve-model.ts';
import { firstPosition, parameterPrefix } from '../models/encoder/bert.ts';
import { notice } from '../progress.ts';

/** An encoder's files, found and downloaded but not yet loaded. */
export interface Pretrained {
  reference: EncoderReference;
  folder: string;
  architecture: Architecture;
  /** Absent for a random start. */
  weightsFile?: string;
}

export async function findEncoder(config: EncoderConfig, seed: number): Promise<Pretrained> {
  const { model, revision, weights, init } = config;
  if (weights && init === 'random') {
    throw new UserError('encoder.weights is given, but encoder.init is random. Set encoder.init to pretrained.');
  }
  if (weights && !isFile(weights)) {
    throw new UserError(`encoder.weights: there is no file ${weights}. Give a safetensors or PyTorch checkpoint.`);
  }
  const checkConfig = (folder: string): Architecture => readSuitableArchitecture(folder, config);
  const found = await resolveModel(model, { revision, weights: init === 'pretrained' && !weights, checkConfig });
  const architecture = checkConfig(found.folder);
  if (init === 'random') {
    notice('The encoder starts from random weights, as encoder.init is random.');
    const configHash = await hashFile(join(found.folder, 'config.json'));
    return { reference: { model, revision: `${RANDOM}${seed}:${configHash}` }, folder: found.folder, architecture };
  }

  const weightsFile = (weights ?? found.weightsFile) as string;
  const reference: EncoderReference = { model, revision: found.revision ?? (await hashWeights(weightsFile)) };
  if (weights) reference.weights = { path: weights, hash: await hashWeights(weights) };
  return { reference, folder: found.folder, architecture, weightsFile };
}

function readSuitableArchitecture(folder: string, { model, max_length }: EncoderConfig): Architecture {
  const architecture = readArchitecture(folder);
  const longest = architecture.max_position_embeddings - firstPosition(architecture);
  if (max_length <= longest) return architecture;
  throw new UserError(`encoder.max_length is ${max_length}, but ${model} reads at most ${longest} tokens. Lower it.`);
}

export function tokenizerOf({ folder, architecture }: Pretrained): Tokenizer {
  const tokenizer = loadTokenizer(folder);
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
  const file = withStandardNames(await openWeights(encoder.weightsFile), parameterPrefix(encoder.architecture));
  return { source: fromFile(file), has: (name) => file.shapes.has(name) };
}

/** Checkpoints differ in their prefix, and old ones call LayerNorm's weight and bias gamma and beta. */
export function withStandardNames(file: TensorFile, family: string): TensorFile {
  const standard = (name: string): string =>
    name
      .replace(/^(module\.)?(bert\.|roberta\.)?/, `${family}.`)
      .replace(/\.gamma$/, '.weight')
      .replace(/\.beta$/, '.bias');
  const storedNames = new Map([...file.shapes.keys()].map((name) => [standard(name), name]));
  return {
    path: file.path,
    shapes: new Map([...file.shapes].map(([name, shape]) => [standard(name), shape])),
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
