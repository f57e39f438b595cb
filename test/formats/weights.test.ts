import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { writeSafetensors } from '../../src/formats/safetensors.ts';
import { hashWeights } from '../../src/formats/shards.ts';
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

it('reads shards as one file, and hashes their content', async () => {
  const folder = temporaryFolder();
  const index = join(folder, 'model.safetensors.index.json');
  const writeShard = (name: string, value: number): Promise<void> =>
    writeSafetensors(join(folder, `${name}.safetensors`), new Map([[name, [1]]]), () => [Float32Array.of(value)]);
  writeFileSync(index, JSON.stringify({ weight_map: { a: 'a.safetensors', b: 'b.safetensors' } }));
  await Promise.all([writeShard('a', 1), writeShard('b', 2)]);
  expect(contentsOf(await openWeights(index))).toEqual({
    a: { shape: [1], values: [1] },
    b: { shape: [1], values: [2] },
  });

  const before = await hashWeights(index);
  await writeShard('b', 3);
  expect(await hashWeights(index)).not.toBe(before);

  rmSync(join(folder, 'b.safetensors'));
  for (const use of [openWeights, hashWeights]) {
    await expect(use(index)).rejects.toMatchObject(failure(2, /b\.safetensors is missing/));
  }
  writeFileSync(index, JSON.stringify({ weight_map: { a: '../a.safetensors' } }));
  await expect(openWeights(index)).rejects.toMatchObject(failure(2, /has no weight_map/));
});
