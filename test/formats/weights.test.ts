import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { openWeights } from '../../src/formats/weights.ts';
import { contentsOf, failure, fixture, fromPyTorch, temporaryFile, temporaryFolder } from './support.ts';

it.each([
  ['types.safetensors', 'pytorch_model.bin'],
  ['types.zip.bin', 'model.safetensors'],
  ['types.legacy.bin', 'CP'],
])('opens %s under the name %s', async (source, name) => {
  const file = await openWeights(temporaryFile(readFileSync(fixture(source)), name));
  expect(contentsOf(file)).toEqual(fromPyTorch.tensors.types);
});

it.each([
  ['', /neither safetensors nor a PyTorch checkpoint/],
  ['<!DOCTYPE html><title>Sign in</title>', /neither safetensors nor a PyTorch checkpoint/],
  ['version https://git-lfs.github.com/spec/v1\n', /git lfs pull/],
])('explains a file that holds %j', async (content, message) => {
  await expect(openWeights(temporaryFile(content))).rejects.toMatchObject(failure(2, message));
});

it('explains a missing file and a folder', async () => {
  const folder = temporaryFolder();
  await expect(openWeights(join(folder, 'absent'))).rejects.toMatchObject(failure(2, /absent: no such file/));
  await expect(openWeights(folder)).rejects.toMatchObject(failure(2, /is not a file/));
});
