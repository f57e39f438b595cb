import { existsSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { UserError } from '../errors.ts';
import { isShardIndex, readShardNames } from '../formats/shards.ts';
import { PROMPTS_FILE } from '../formats/tokenizer-files.ts';
import { fetchSnapshot, type WantedFile } from './snapshot.ts';

/** In the order in which transformers looks for them. */
const WEIGHTS: WantedFile = {
  anyOf: ['model.safetensors', 'model.safetensors.index.json', 'pytorch_model.bin', 'pytorch_model.bin.index.json'],
  listParts: (path) => (isShardIndex(path) ? readShardNames(path) : []),
};

/** The optional files precede the vocabulary, so that an interrupted download cannot pass for a whole one. */
const TOKENIZER: WantedFile[] = [
  { anyOf: ['tokenizer_config.json'], optional: true },
  { anyOf: [PROMPTS_FILE], optional: true },
  // tokenizer.json lists the tokens that were added to a vocabulary. Without it, added_tokens.json may.
  { anyOf: ['tokenizer.json', 'added_tokens.json'], optional: true },
  { anyOf: ['tokenizer.json', 'vocab.txt'] },
];

export interface ModelOptions {
  revision?: string;
  weights: boolean;
  /** Called on a hub model's folder as soon as it has config.json. If it throws, nothing more is downloaded. */
  checkConfig?(folder: string): void;
}

export interface ResolvedModel {
  folder: string;
  /** The commit hash, for a model from the hub. */
  revision: string | undefined;
  /** Set if weights were asked for. */
  weightsFile: string | undefined;
}

/** Finds a model's files, given an absolute folder path or a hub id. */
export async function resolveModel(model: string, options: ModelOptions): Promise<ResolvedModel> {
  const config: WantedFile = { anyOf: ['config.json'], check: (path) => options.checkConfig?.(dirname(path)) };
  const { folder, commit } = isAbsolute(model)
    ? { folder: checkedFolder(model), commit: undefined }
    : await fetchSnapshot(
        { kind: 'model', id: checkedId(model), revision: checkedRevision(options.revision ?? 'main') },
        [config, ...TOKENIZER, ...(options.weights ? [WEIGHTS] : [])],
      );
  return { folder, revision: commit, weightsFile: options.weights ? requireWeightsFile(folder) : undefined };
}

function checkedFolder(folder: string): string {
  if (!existsSync(folder)) throw new UserError(`${folder}: no such model folder. Check the path, or give a hub id.`);
  if (!statSync(folder).isDirectory()) {
    throw new UserError(`${folder} is a file, not a model folder. Give the folder that holds config.json.`);
  }
  if (!existsSync(join(folder, 'config.json'))) {
    throw new UserError(`${folder} has no config.json. Give a folder as transformers' save_pretrained writes it.`);
  }
  return folder;
}

function checkedId(id: string): string {
  if (/^(\w[\w.-]*\/)?\w[\w.-]*$/.test(id) && !/--|\.\./.test(id)) return id;
  throw new UserError(`"${id}" is neither a folder nor a hub id. An id looks like google-bert/bert-base-uncased.`);
}

/** A revision is used as a path in the cache, so it must not lead out of it. */
function checkedRevision(revision: string): string {
  if (revision.split(/[/\\]/).every((part) => /^[^.]/.test(part))) return revision;
  throw new UserError(`"${revision}" is not a revision. Give a branch, a tag or a full commit hash.`);
}

export function findWeightsFile(folder: string): string | undefined {
  return WEIGHTS.anyOf.map((name) => join(folder, name)).find(existsSync);
}

function requireWeightsFile(folder: string): string {
  const file = findWeightsFile(folder);
  if (file) return file;
  throw new UserError(
    `${folder} has no model.safetensors or pytorch_model.bin, whole or in shards. Add one of them, or name a file with encoder.weights.`,
  );
}
