import { UserError } from '../errors.ts';
import { FileBytes } from './file-bytes.ts';
import { isPyTorch, openPyTorch } from './pytorch.ts';
import { isSafetensors, openSafetensors } from './safetensors.ts';
import { isShardIndex, listShards } from './shards.ts';
import type { TensorFile } from './tensor-file.ts';

/** Opens safetensors or a PyTorch checkpoint, or the index of one that is in shards. */
export async function openWeights(path: string): Promise<TensorFile> {
  if (!isShardIndex(path)) return openSingleFile(path);
  const shards = await Promise.all(listShards(path).map(openSingleFile));
  return {
    path,
    shapes: new Map(shards.flatMap(({ shapes }) => [...shapes])),
    read(name, rows) {
      const shard = shards.findLast(({ shapes }) => shapes.has(name));
      if (!shard) throw new UserError(`No shard of ${path} has a tensor "${name}". Check that it is this model's.`);
      return shard.read(name, rows);
    },
  };
}

/** Goes by the file's content, and not by its name. */
async function openSingleFile(path: string): Promise<TensorFile> {
  const start = new FileBytes(path).start(32);
  if (isSafetensors(start)) return openSafetensors(path);
  if (isPyTorch(start)) return openPyTorch(path);
  if (start.includes('version https://git-lfs')) {
    throw new UserError(`${path} is a Git LFS pointer, not the weights. Run "git lfs pull" in its repository.`);
  }
  throw new UserError(
    `${path} is neither safetensors nor a PyTorch checkpoint. Check that it is the weights file and fully downloaded.`,
  );
}
