import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { AdamW } from '../../src/engine/adamw.ts';
import { differentiate, Gradients } from '../../src/engine/autograd.ts';
import { startEngine } from '../../src/engine/devices.ts';
import { sumSquares } from '../../src/engine/ops.ts';
import {
  fromFile,
  LARGE_TENSOR,
  ParameterSet,
  saveParameters,
  type WeightSource,
  zeros,
} from '../../src/engine/parameters.ts';
import { upload } from '../../src/engine/program.ts';
import { constant } from '../../src/engine/raw.ts';
import { scope } from '../../src/engine/tensor.ts';
import { openSafetensors, writeSafetensors } from '../../src/formats/safetensors.ts';
import { scratchFiles } from '../data/scratch-files.ts';
import { read } from '../support/numeric.ts';

const WIDTH = 1024;
const SHAPE = [LARGE_TENSOR / WIDTH + 3, WIDTH];
const values = new Float32Array(SHAPE[0] * WIDTH);
for (let index = 0; index < values.length; index++) values[index] = index % 1_000_003;
const scratchFile = scratchFiles();
let source: WeightSource;

const lookUp = (table, rows: number[]) => table.lookUp(upload(table.collate(Int32Array.from(rows))));

beforeAll(async () => {
  await startEngine('cpu');
  const path = scratchFile('model.safetensors', '');
  await writeSafetensors(path, new Map([['words', SHAPE]]), () => [values]);
  source = fromFile(openSafetensors(path));
});

test.each([
  ['frozen', 0],
  ['trainable', 2],
])('a large %s table gives its rows, and holds %d tensors', async (use, held) => {
  using parameters = new ParameterSet();
  const table = parameters.from(source, use).table('words', SHAPE, zeros);
  const rows = [SHAPE[0] - 1, 0, 4096, 4095, 0];
  const expected = rows.flatMap((row) => [...values.subarray(row * WIDTH, (row + 1) * WIDTH)]);
  expect([...(await read(() => lookUp(table, rows)))]).toEqual(expected);
  expect(parameters.all).toHaveLength(held);
});

test('a table in shards trains, saves and resumes as a whole one does', async () => {
  const settings = { betas: [0.9, 0.99], epsilon: 1e-8, bias_correction: true, weight_decay: 0.1, clip_norm: 0 };
  async function trained(from: WeightSource, resume: boolean) {
    using parameters = new ParameterSet();
    const table = parameters.from(from, 'trainable').table('words', SHAPE, zeros);
    const [weights, moments] = ['weights', 'moments'].map((name) => scratchFile(name, ''));
    const step = (optimiser: AdamW, number: number, rows: number[]) =>
      scope(() => {
        using gradients = new Gradients();
        const leaves = parameters.trainable.map(({ value }) => value);
        const loss = differentiate(() => sumSquares(lookUp(table, rows)), constant(1), leaves, gradients);
        optimiser.update(loss, gradients, upload(optimiser.schedule(number, 0.5)));
      });

    let optimiser = new AdamW(parameters.trainable, settings);
    step(optimiser, 1, [SHAPE[0] - 1, 0, SHAPE[0] - 3, SHAPE[0] - 4, 0]);
    if (resume) {
      await saveParameters(weights, parameters.all);
      await optimiser.saveMoments(moments);
      optimiser[Symbol.dispose]();
      parameters.restore(fromFile(openSafetensors(weights)));
      optimiser = new AdamW(parameters.trainable, settings, openSafetensors(moments));
    }
    step(optimiser, 2, [7]);
    optimiser[Symbol.dispose]();
    await saveParameters(weights, parameters.all);
    return { tensors: parameters.all.length, bytes: readFileSync(weights) };
  }

  const whole = await trained(() => values, false);
  const sharded = await trained(source, true);
  expect([whole.tensors, sharded.tensors]).toEqual([1, 2]);
  expect(sharded.bytes.equals(whole.bytes)).toBe(true);
});

test('a misshapen table is refused before any row is wanted', () => {
  const declare = new ParameterSet().from(source, 'frozen');
  expect(() => declare.table('words', [SHAPE[0] + 1, WIDTH], zeros)).toThrow(/has shape/);
});
