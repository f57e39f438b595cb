import { join } from 'node:path';
import type { EncoderConfig } from '../../config/common.ts';
import { fromFile, fromSeed, type WeightSource } from '../../engine/parameters.ts';
import { UserError } from '../../errors.ts';
import { hashFile, writeJson } from '../../files.ts';
import { resolveModel } from '../../formats/hub.ts';
import type { TensorFile } from '../../formats/tensor-file.ts';
import { openWeights } from '../../formats/weights.ts';
import { type Architecture, familyOf, firstPosition, readArchitecture } from './architecture.ts';
import type { Tokenizer } from './tokenizer.ts';

/** Names an encoder exactly enough to find it again. */
export interface EncoderReference {
  model: string;
  /** The hub's commit; or, for a folder, the hash of its weights; or `random:SEED`. */
  revision: string;
  /** A file that replaces the model's own weights. */
  weights?: { path: string; hash: string };
}

/** An encoder's files, found and downloaded but not yet loaded. */
export interface Pretrained {
  reference: EncoderReference;
  folder: string;
  architecture: Architecture;
  /** Absent for a random start. */
  weightsFile?: string;
}

const RANDOM = 'random:';

export async function findEncoder(config: EncoderConfig, seed: number): Promise<Pretrained> {
  const { model, revision, weights, init } = config;
  const found = await resolveModel(model, { revision, weights: init === 'pretrained' && !weights });
  const architecture = readArchitecture(found.folder);
  const longest = architecture.max_position_embeddings - firstPosition(architecture);
  if (config.max_length > longest) {
    throw new UserError(
      `encoder.max_length is ${config.max_length}, but ${model} reads at most ${longest} tokens. Lower it.`,
    );
  }
  if (init === 'random') return { reference: { model, revision: RANDOM + seed }, folder: found.folder, architecture };

  const weightsFile = (weights ?? found.weightsFile) as string;
  const reference: EncoderReference = { model, revision: found.revision ?? (await hashFile(weightsFile)) };
  if (weights) reference.weights = { path: weights, hash: await hashFile(weights) };
  return { reference, folder: found.folder, architecture, weightsFile };
}

/** Equal for equal weights, wherever they are kept. */
export function fingerprintOf(reference: EncoderReference): string {
  return reference.weights?.hash ?? reference.revision;
}

/** The hub commit to ask for, so that a model that has moved on since is not picked up. */
export function commitOf({ revision }: EncoderReference): string | undefined {
  return revision.includes(':') ? undefined : revision;
}

/** The weights of the frozen encoder that a saved model names. */
export async function findFrozenWeights(reference: EncoderReference): Promise<string | undefined> {
  const { model, revision, weights } = reference;
  if (revision.startsWith(RANDOM)) return undefined;
  const commit = commitOf(reference);
  const file =
    weights?.path ?? ((await resolveModel(model, { revision: commit, weights: true })).weightsFile as string);
  if ((weights || !commit) && (await hashFile(file)) !== fingerprintOf(reference)) {
    throw new UserError(`${file} has changed since this model was trained on it. Restore the original weights.`);
  }
  return file;
}

export interface EncoderWeights {
  source: WeightSource;
  has(name: string): boolean;
}

export async function openEncoderWeights(encoder: Omit<Pretrained, 'folder'>): Promise<EncoderWeights> {
  if (!encoder.weightsFile) {
    return { source: fromSeed(Number(encoder.reference.revision.slice(RANDOM.length))), has: () => true };
  }
  const file = withStandardNames(await openWeights(encoder.weightsFile), familyOf(encoder.architecture));
  return { source: fromFile(file), has: (name) => file.shapes.has(name) };
}

/** Checkpoints differ in their prefix, and old ones call LayerNorm's weight and bias gamma and beta. */
function withStandardNames(file: TensorFile, family: string): TensorFile {
  const standard = (name: string): string =>
    name
      .replace(/^(module\.)?(bert\.|roberta\.)?/, `${family}.`)
      .replace(/\.gamma$/, '.weight')
      .replace(/\.beta$/, '.bias');
  const storedNames = new Map([...file.shapes.keys()].map((name) => [standard(name), name]));
  return {
    path: file.path,
    shapes: new Map([...file.shapes].map(([name, shape]) => [standard(name), shape])),
    read: (name) => file.read(storedNames.get(name) ?? name),
  };
}

/** Writes an encoder's config and tokenizer as transformers does. */
export function describeEncoder(folder: string, architecture: Architecture, tokenizer: Tokenizer): void {
  // The source's own classes and precision are not those of the weights saved here.
  const { architectures, dtype, torch_dtype, ...kept } = architecture;
  writeJson(join(folder, 'config.json'), kept);
  tokenizer.save(folder);
}
