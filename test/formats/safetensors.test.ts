import { createHash } from 'node:crypto';
import { appendFileSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { countElements } from '../../src/collections.ts';
import { UserError } from '../../src/errors.ts';
import { openSafetensors, writeSafetensors } from '../../src/formats/safetensors.ts';
import { contentsOf, fixture, fromPyTorch, temporaryFile } from './support.ts';

function fileWith(header: object, data: Uint8Array): string {
  const json = Buffer.from(JSON.stringify(header));
  const length = Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer);
  return temporaryFile(Buffer.concat([length, json, data]));
}

function entry(dtype: string, shape: number[], start: number, end: number): object {
  return { dtype, shape, data_offsets: [start, end] };
}

describe('openSafetensors', () => {
  it('reads what Python wrote, and leaves out integer tensors', () => {
    const file = openSafetensors(fixture('types.safetensors'));
    expect(contentsOf(file)).toEqual(fromPyTorch.tensors.types);
    expect(() => file.read('position_ids')).toThrow(/no floating-point tensor "position_ids"/);
  });

  it.each([
    ['F16', 2046],
    ['BF16', 254],
  ])('widens every %s value as PyTorch does', (type, nanCount) => {
    const bits = Uint16Array.from({ length: 2 ** 16 }, (_, index) => index);
    const path = fileWith({ all: entry(type, [2 ** 16], 0, 2 ** 17) }, new Uint8Array(bits.buffer));
    const { data } = openSafetensors(path).read('all');
    const withoutNaN = data.map((value) => (Number.isNaN(value) ? 0 : value));
    expect(createHash('sha256').update(withoutNaN).digest('hex')).toBe(fromPyTorch.digests[type]);
    expect(data.filter(Number.isNaN)).toHaveLength(nanCount);
  });

  it('reads a tensor that lies beyond 4 GiB', () => {
    const gap = 2 ** 32 + 8;
    const header = { gap: entry('U8', [gap], 0, gap), last: entry('F32', [2], gap, gap + 8) };
    const path = fileWith(header, new Uint8Array());
    truncateSync(path, statSync(path).size + gap);
    appendFileSync(path, new Uint8Array(Float32Array.of(1.5, -2).buffer));
    expect(openSafetensors(path).read('last')).toEqual({ shape: [2], data: Float32Array.of(1.5, -2) });
  });

  it('refuses the file when cut at any byte', () => {
    const path = temporaryFile(readFileSync(fixture('types.safetensors')));
    for (let length = statSync(path).size - 1; length >= 0; length--) {
      truncateSync(path, length);
      expect(() => openSafetensors(path)).toThrow(UserError);
    }
  });

  it.each([
    [{ a: entry('F32', [3], 0, 8) }, /"a" is given 8 bytes, but F32 \[3\] takes 12/],
    [{ a: entry('F32', [2], 0, 8), b: entry('F32', [1], 4, 8) }, /"b" does not start where/],
    [{ a: entry('F32', [1], 0, 4) }, /but its header describes/],
    [{ a: entry('F32', [2 ** 40], 0, 2 ** 42) }, /but its header describes/],
    [{ a: entry('F32', [-1, -2], 0, 8) }, /entry for "a" is malformed/],
    [{ a: entry('F8_E4M3', [8], 0, 8) }, /"a" has the type F8_E4M3/],
  ])('refuses the header %j', (header, message) => {
    expect(() => openSafetensors(fileWith(header, new Uint8Array(8)))).toThrow(message);
  });

  it('notices a file that was replaced after it was opened', () => {
    const path = temporaryFile(readFileSync(fixture('types.safetensors')));
    const file = openSafetensors(path);
    writeFileSync(path, new Uint8Array(4096));
    expect(() => file.read('float32')).toThrow(/changed while it was being read/);
  });

  it.runIf(process.platform === 'linux')('keeps no descriptor open', () => {
    const before = readdirSync('/proc/self/fd');
    contentsOf(openSafetensors(fixture('types.safetensors')));
    expect(readdirSync('/proc/self/fd')).toEqual(before);
  });
});

describe('writeSafetensors', () => {
  it('writes an aligned header, then the tensors in order', async () => {
    const path = temporaryFile('');
    const values = Float32Array.of(9, 1, 2, 3);
    const shapes = new Map([
      ['z', [1, 2]],
      ['é', []],
    ]);
    await writeSafetensors(path, shapes, (name) => [name === 'z' ? values.subarray(1, 3) : values.subarray(3)]);
    const bytes = readFileSync(path);
    const dataStart = 8 + Number(bytes.readBigUInt64LE());
    expect(dataStart % 8).toBe(0);
    expect(JSON.parse(bytes.toString('utf8', 8, dataStart))).toEqual({
      __metadata__: { format: 'pt' },
      z: entry('F32', [1, 2], 0, 8),
      é: entry('F32', [], 8, 12),
    });
    expect(bytes.subarray(dataStart)).toEqual(Buffer.from(Float32Array.of(1, 2, 3).buffer));
  });

  it('round-trips any names, shapes and values', async () => {
    const path = temporaryFile('');
    const tensor = fc.array(fc.nat(4), { maxLength: 3 }).chain((shape) => {
      const length = countElements(shape);
      return fc.record({
        shape: fc.constant(shape),
        values: fc.array(fc.float(), { minLength: length, maxLength: length }),
      });
    });
    const property = fc.property(fc.dictionary(fc.string({ unit: 'grapheme' }), tensor), async (tensors) => {
      const shapes = new Map(Object.entries(tensors).map(([name, { shape }]) => [name, shape]));
      await writeSafetensors(path, shapes, (name) => [Float32Array.from(tensors[name].values)]);
      expect(contentsOf(openSafetensors(path))).toEqual(tensors);
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it('refuses values that do not fill their shape', async () => {
    const writing = writeSafetensors(temporaryFile(''), new Map([['a', [2, 2]]]), () => [new Float32Array(3)]);
    await expect(writing).rejects.toThrow('"a" has 3 values');
  });
});
