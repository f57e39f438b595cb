// What the numeric suite's tiny models do not reach: large tensors, extreme values and the memory pool.

import { beforeAll, expect, test } from 'vitest';
import { countElements } from '../../src/collections.ts';
import { backend } from '../../src/engine/backend.ts';
import { startEngine } from '../../src/engine/devices.ts';
import { filled } from '../../src/engine/ops.ts';
import { Random } from '../../src/engine/random.ts';
import * as raw from '../../src/engine/raw.ts';
import { floats, integers } from '../../src/engine/tensor.ts';
import { SMALL_PRODUCT } from '../../src/engine/webgpu/backend.ts';
import { webGpuLibrary } from '../../src/engine/webgpu/library.ts';
import { expectClose, read } from '../support/numeric.ts';

beforeAll(() => startEngine('webgpu'));

const random = new Random(1, 'webgpu');
const tensorOf = (values, shape) => backend.upload(floats(values, shape));
const indicesOf = (values) => backend.upload(integers(values));
const normals = (count) => Float32Array.from({ length: count }, () => random.normal());
const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

test('softmax is right with more rows than one dispatch dimension holds', async () => {
  const logits = normals(2 * 70_001);
  const expected = logits.map((value, index) => 1 / (1 + Math.exp(logits[index ^ 1] - value)));
  expectClose(await read(() => backend.softmax(tensorOf(logits, [70_001, 2]))), expected);
});

test.each([1, 64, 65, 768])('sums and means of rows of width %i', async (width) => {
  const values = normals(3 * width);
  const sums = [0, 1, 2].map((row) => sumOf(values.slice(row * width, (row + 1) * width)));
  const matrix = () => tensorOf(values, [3, width]);
  expectClose(await read(() => raw.sumLast(matrix())), sums);
  expectClose(await read(() => raw.mul(raw.meanLast(matrix()), width)), sums);
  expectClose(await read(() => backend.halfSumSquares(matrix())), [sumOf(values.map((value) => value ** 2)) / 2]);
});

test.each([1024, 1025])('sums of columns of %i rows', async (rows) => {
  const values = normals(rows * 3);
  const sums = [0, 1, 2].map((column) => sumOf(values.filter((_, index) => index % 3 === column)));
  expectClose(await read(() => raw.sum(tensorOf(values, [rows, 3]), [0])), sums);
});

const products = [
  { leading: [], rows: 257, inner: 128, columns: 128 },
  { leading: [], rows: 128, inner: 2051, columns: 16 },
  { leading: [2, 3], rows: 107, inner: 64, columns: 107 },
].flatMap((sizes) => [{}, { left: true }, { right: true }].map((transposes) => ({ ...sizes, transposes })));

test.each(products)(
  'the tiled product $leading $rows × $inner × $columns, transposing $transposes',
  async (product) => {
    const { leading, rows, inner, columns, transposes } = product;
    const batches = countElements(leading);
    expect(batches * rows * inner * columns).toBeGreaterThan(SMALL_PRODUCT);
    const [a, b] = [normals(batches * rows * inner), normals(batches * inner * columns)];
    const expected = new Float64Array(batches * rows * columns).map((_, index) => {
      const [row, column, batch] = [Math.floor(index / columns), index % columns, Math.floor(index / columns / rows)];
      let total = 0;
      for (let k = 0; k < inner; k++) total += a[row * inner + k] * b[(batch * inner + k) * columns + column];
      return total;
    });
    const swapped = [...leading.keys(), leading.length + 1, leading.length];
    const side = (values, shape, transposed) => {
      const tensor = tensorOf(values, [...leading, ...shape]);
      return transposed ? backend.transpose(tensor, swapped) : tensor;
    };
    const found = await read(() =>
      backend.matMul(side(a, [rows, inner], transposes.left), side(b, [inner, columns], transposes.right), transposes),
    );
    expectClose(found, expected);
  },
);

test('a table beyond the default 128 MiB is scattered to and gathered from, in a fixed order', async () => {
  const [rowCount, width] = [46_000, 768];
  const rows = [1e8, 1, -1e8, 3, 5].flatMap((value) => new Array(width).fill(value));
  const found = await read(() => {
    const indices = indicesOf([45_999, 45_999, 45_999, 45_999, 0]);
    const table = backend.scatterRows(tensorOf(rows, [5, width]), indices, rowCount);
    return backend.gatherRows(table, indicesOf([0, 1, 45_999]));
  });
  expect([...found]).toEqual([5, 0, 3].flatMap((value) => new Array(width).fill(value)));
});

test('a mask that needs more than one dispatch dimension is filled to its end', async () => {
  const mask = await read(() => backend.dropoutMask([4_300_001], 0.5, indicesOf([-7, 3]), 0));
  expect(Math.abs(sumOf(mask.slice(-100_000)) / 100_000 - 1)).toBeLessThan(0.01);
});

test.each([
  ['tanh', Math.tanh],
  ['sigmoid', (x) => 1 / (1 + Math.exp(-x))],
  ['softplus', (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)))],
])('%s holds at extreme values', async (name, exact) => {
  const inputs = [-1e4, -100, -14, -1, -1e-4, 0, 1e-4, 1, 14, 100, 1e4];
  const found = await read(() => backend.unary(name, tensorOf(inputs, [inputs.length])));
  for (const [index, x] of inputs.entries()) {
    expectClose([found[index]], [exact(x)], `at ${x}`, { relative: 1e-6, absolute: 1e-6 });
  }
});

test('memory stays bounded when every step has new sizes', async () => {
  const allocated = [];
  for (let step = 0; step < 200; step++) {
    const size = 20_000 + random.integer(20_000);
    expectClose(await read(() => raw.add(filled([size], step), 1)), new Float32Array(size).fill(step + 1));
    allocated.push(webGpuLibrary().bufferManager.numBytesAllocated);
  }
  // A step uses three buffers of at most 160 kB. Keeping every size would take 70 MB.
  expect(Math.max(...allocated.slice(10))).toBeLessThan(2e6);
});

test("a tensor beyond the adapter's limit names the setting to lower", () => {
  const { maxBufferSize } = webGpuLibrary().device.limits;
  expect(() => filled([maxBufferSize / 4 + 1], 0)).toThrow(/limit of \d+ MiB.*training\.micro_batch_tokens/);
});

// Last, because a failure is final.
test('after work has failed, every read throws', async () => {
  const x = filled([4], 1);
  webGpuLibrary().tensorMap.get(x.handle.dataId).resource.destroy();
  const reads = await Promise.allSettled([read(() => raw.square(x)), read(() => raw.square(x))]);
  expect(reads.map(({ reason }) => reason?.message)).toEqual(
    reads.map(() => expect.stringMatching(/^WebGPU failed \(.*destroyed/)),
  );
  await expect(read(() => filled([4], 2))).rejects.toThrow(/^WebGPU failed/);
});
