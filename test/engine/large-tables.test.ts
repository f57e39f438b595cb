import { beforeAll, expect, test } from 'vitest';
import { startEngine } from '../../src/engine/devices.ts';
import { fromFile, LARGE_TENSOR, ParameterSet, type WeightSource, zeros } from '../../src/engine/parameters.ts';
import { read } from '../../src/engine/tensors.ts';
import { openSafetensors, writeSafetensors } from '../../src/formats/safetensors.ts';
import { scratchFiles } from '../data/scratch-files.ts';

const WIDTH = 1024;
const SHAPE = [LARGE_TENSOR / WIDTH + 3, WIDTH];
const values = new Float32Array(SHAPE[0] * WIDTH);
for (let index = 0; index < values.length; index++) values[index] = index % 1_000_003;
const scratchFile = scratchFiles();
let source: WeightSource;

beforeAll(async () => {
  await startEngine('cpu');
  const path = scratchFile('model.safetensors', '');
  await writeSafetensors(path, new Map([['words', SHAPE]]), async () => values);
  source = fromFile(openSafetensors(path));
});

test.each([
  ['frozen', 0],
  ['trainable', 1],
])('a large %s table gives its rows, and holds %d tensors', async (use, held) => {
  using parameters = new ParameterSet();
  const table = parameters.from(source, use).table('words', SHAPE, zeros);
  const rows = [SHAPE[0] - 1, 0, 4096, 4095, 0];
  const expected = rows.flatMap((row) => [...values.subarray(row * WIDTH, (row + 1) * WIDTH)]);
  expect([...(await read(() => table(rows)))]).toEqual(expected);
  expect(parameters.all).toHaveLength(held);
});

test('a misshapen table is refused before any row is wanted', () => {
  const declare = new ParameterSet().from(source, 'frozen');
  expect(() => declare.table('words', [SHAPE[0] + 1, WIDTH], zeros)).toThrow(/has shape/);
});
