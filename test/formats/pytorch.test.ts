import { readFileSync, statSync, truncateSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { range } from '../../src/collections.ts';
import { UserError } from '../../src/errors.ts';
import { openPyTorch } from '../../src/formats/pytorch.ts';
import { contentsOf, failure, fixture, fromPyTorch, temporaryFile } from './support.ts';

describe.each(['zip', 'legacy'])('a %s checkpoint', (format) => {
  const pathOf = (name: string): string => fixture(`${name}.${format}.bin`);
  const editedModel = (from: string, to: string): string =>
    temporaryFile(Buffer.from(readFileSync(pathOf('model'), 'latin1').replace(from, to), 'latin1'));

  it.each([
    ['types', 'types'],
    ['views', 'views'],
    ['model', 'model'],
    ['protocol-4', 'model'],
    ['beside-epoch', 'model'],
    ['training', 'model'],
    ['nested-cuda', 'model'],
  ])("gives PyTorch's values: %s", async (name, contents) => {
    expect(contentsOf(await openPyTorch(pathOf(name)))).toEqual(fromPyTorch.tensors[contents]);
  });

  it.each(['types', 'views'])('gives each row of a matrix by itself: %s', async (name) => {
    const file = await openPyTorch(pathOf(name));
    const matrices = Object.entries(fromPyTorch.tensors[name]).filter(([, { shape }]) => shape.length > 1);
    expect(matrices).not.toEqual([]);
    for (const [key, { shape, values }] of matrices) {
      expect(range(shape[0]).flatMap((start) => [...file.read(key, { start, count: 1 }).data])).toEqual(values);
      expect(() => file.read(key, { start: shape[0], count: 1 })).toThrow(RangeError);
    }
  });

  it.each([
    ['python-object', /refers to the Python object argparse\.Namespace/],
    ['two-models', /several state dicts \(checkpoint\['student'\], checkpoint\['teacher'\]\)/],
    ['bare-tensor', /holds no state dict/],
  ])('is refused with the reason: %s', async (name, message) => {
    await expect(openPyTorch(pathOf(name))).rejects.toMatchObject(failure(2, message));
  });

  it('may not use other names from an allowed module', async () => {
    await expect(openPyTorch(editedModel('OrderedDict', 'defaultdict'))).rejects.toThrow('collections.defaultdict');
  });

  it('is refused if a shape reaches beyond its storage', async () => {
    const [twoByThree, threeByThree] = ['K\x02K\x03\x86', 'K\x03K\x03\x86'];
    await expect(openPyTorch(editedModel(twoByThree, threeByThree))).rejects.toThrow(
      'the values of "0.weight" do not fit its shape [3,3]',
    );
  });

  it('is refused when cut at any byte', async () => {
    const path = temporaryFile(readFileSync(pathOf('model')));
    for (let length = statSync(path).size - 1; length >= 0; length--) {
      truncateSync(path, length);
      await expect(openPyTorch(path)).rejects.toThrow(UserError);
    }
  });
});

it('tells the user to unpack a zip that torch.save did not write', async () => {
  const renamed = readFileSync(fixture('model.zip.bin'), 'latin1').replaceAll('data.pkl', 'read.txt');
  await expect(openPyTorch(temporaryFile(Buffer.from(renamed, 'latin1')))).rejects.toThrow(/unpack it/);
});

it('explains a zip whose index points far outside the file', async () => {
  const bytes = readFileSync(fixture('model.zip.bin'));
  const zip64Locator = bytes.lastIndexOf('PK\x06\x07');
  bytes.writeBigUInt64LE(2n ** 60n, zip64Locator + 8);
  await expect(openPyTorch(temporaryFile(bytes))).rejects.toMatchObject(failure(2, /is damaged or cut short/));
});
