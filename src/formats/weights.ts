import { UserError } from '../errors.ts';
import { FileBytes } from './file-bytes.ts';
import { isPyTorch, openPyTorch } from './pytorch.ts';
import { isSafetensors, openSafetensors } from './safetensors.ts';
import type { TensorFile } from './tensor-file.ts';

/** Opens safetensors or a PyTorch checkpoint, going by the content and not the name. */
export async function openWeights(path: string): Promise<TensorFile> {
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
