// A sharded checkpoint, as transformers saves one: an index whose `weight_map` gives each tensor's file.
import { hash } from 'node:crypto';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { UserError } from '../errors.ts';
import { hashFile, isFile, readJson } from '../files.ts';

/** A shard's name becomes a path, so it may not lead to another folder. */
const indexSchema = z.object({ weight_map: z.record(z.string(), z.string().regex(/^\w[\w.-]*$/)) });

export function isShardIndex(path: string): boolean {
  return path.endsWith('.index.json');
}

/** The names of the shards, which lie beside their index. */
export function readShardNames(index: string): string[] {
  const { data } = indexSchema.safeParse(readJson(index));
  if (!data)
    throw new UserError(`${index} has no weight_map from tensors to the files beside it. Fetch the model again.`);
  return [...new Set(Object.values(data.weight_map))].sort();
}

export function listShards(index: string): string[] {
  const shards = readShardNames(index).map((name) => join(dirname(index), name));
  const missing = shards.find((shard) => !isFile(shard));
  if (missing) throw new UserError(`${missing} is missing, and ${index} lists it as a shard. Fetch the model again.`);
  return shards;
}

/** An index stays the same when a model is trained further, so the shards themselves are hashed. */
export async function hashWeights(path: string): Promise<string> {
  if (!isShardIndex(path)) return hashFile(path);
  const hashes = await Promise.all(listShards(path).map(hashFile));
  return `sha256:${hash('sha256', hashes.join())}`;
}
