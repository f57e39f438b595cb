import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { differentiate, Gradients } from '../../src/engine/autograd.ts';
import { backend } from '../../src/engine/backend.ts';
import { startEngine } from '../../src/engine/devices.ts';
import { dropoutKey, keyedDropout, noDropout } from '../../src/engine/dropout.ts';
import { fromFile, readParameter } from '../../src/engine/parameters.ts';
import { program, readResults, upload } from '../../src/engine/program.ts';
import { constant } from '../../src/engine/raw.ts';
import { dispose } from '../../src/engine/tensor.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { openSafetensors } from '../../src/formats/safetensors.ts';
import { Encoder } from '../../src/models/encoder/encoder.ts';
import { measure } from '../../src/models/encoder/packing.ts';

/** The numeric suite runs once for each backend. */
export const startTestEngine = () =>
  startEngine({ name: process.env.TEST_DEVICE ?? 'cpu', compile: Boolean(process.env.TEST_COMPILE) });

export const fixture = (...parts) => join(import.meta.dirname, '..', 'fixtures', ...parts);
export const fixtureJson = (...parts) => JSON.parse(readFileSync(fixture(...parts), 'utf8'));
export const fixtureTensors = (...parts) => openSafetensors(fixture(...parts));

export function fixtureEncoder(name, parameters, use) {
  const weights = fromFile(fixtureTensors(name, 'model.safetensors'));
  return new Encoder(parameters.from(weights, use), readArchitecture(fixture(name)));
}

/** Every entry is within `relative` of the largest expected magnitude, plus `absolute`. */
export function expectClose(actual, expected, label = '', { relative = 1e-4, absolute = 1e-5 } = {}) {
  expect(actual.length, label).toBe(expected.length);
  let [largest, error] = [0, 0];
  expected.forEach((value, index) => {
    largest = Math.max(largest, Math.abs(value));
    error = Math.max(error, Math.abs(actual[index] - value));
  });
  expect(error, label).toBeLessThanOrEqual(relative * largest + absolute);
}

/** Runs `compute` on `input` as a program, so that a compiler runs it too. */
export const readAll = (compute, input = {}) => readResults(program('a test', [], compute)(input));
export const read = async (compute, input) => (await readAll((arrays) => [compute(arrays)], input))[0];

/** For use inside a program. */
export const seededDropout = (seed, step, microBatch = 0) => keyedDropout(upload(dropoutKey(seed, step, microBatch)));

/** Sizes with room to spare in every direction. */
export function roomFor(objective, items, spare = 1) {
  const { lanes, texts, rows } = measure(objective.sequences(items), 32);
  return {
    laneLength: 32,
    lanes: lanes + spare,
    texts: texts + spare,
    rows: rows + spare,
    items: items.length + spare,
  };
}

/** The batch as training makes it: padded for a compiler, and exact otherwise. */
export const collated = (objective, items) => objective.collate(items, backend.compile && roomFor(objective, items));

/** Host values by checkpoint key, for tensors that line up with `parameters`. */
export async function valuesByName(parameters, tensors = parameters.map(({ value }) => value)) {
  const values = new Map();
  for (const [index, parameter] of parameters.entries()) {
    for (const [part, name] of parameter.names.entries()) {
      values.set(name, (await readParameter({ ...parameter, value: tensors[index] }, part)).slice());
    }
  }
  return values;
}

/** `compute` gives the loss. `others` gives more tensors to read from the same program. */
export async function lossAndGradients(parameters, compute, input = {}, others = (_arrays) => []) {
  const leaves = parameters.trainable.map(({ value }) => value);
  const [loss, ...rest] = program('a test', [], (arrays) => {
    using sums = new Gradients();
    const value = differentiate(() => compute(arrays), constant(1), leaves, sums);
    return [value, ...leaves.map((leaf) => sums.take(leaf)), ...others(arrays)];
  })(input);
  const gradients = await valuesByName(parameters.trainable, rest);
  const [value, ...read] = await readResults([loss, ...rest.slice(leaves.length)]);
  dispose(rest);
  return { loss: value, gradients, others: read };
}

/** Compares a tagger's logits, loss and gradients with a fixture's. Gives the names of gradients compared and trained. */
export async function expectSameTagging(expected, tagger, examples, positiveWeights) {
  const objective = tagger.objective(positiveWeights);
  const { loss, gradients, others } = await lossAndGradients(
    tagger.parameters,
    (batch) => objective.loss(batch, noDropout),
    collated(objective, examples),
    (batch) => tagger.logits(batch, noDropout),
  );
  for (const [index, { name, labels }] of tagger.spec.categories.entries()) {
    const { outputs } = tagger.heads[index];
    const real = others[index].filter((_, at) => at % outputs < labels.length && at < examples.length * outputs);
    expectClose(real, expected.read(`logits.${name}`).data, name);
  }
  expectClose(loss, expected.read('loss').data);
  return { compared: expectGradients(gradients, expected).sort(), trained: [...gradients.keys()].sort() };
}

/** Compares with every `grad.NAME` of a fixture, and gives the names compared. */
export function expectGradients(gradients, expected) {
  const names = [...expected.shapes.keys()].filter((key) => key.startsWith('grad.')).map((key) => key.slice(5));
  expect(names).not.toEqual([]);
  for (const name of names) {
    expect([...gradients.keys()]).toContain(name);
    expectClose(gradients.get(name), expected.read(`grad.${name}`).data, name);
  }
  return names;
}
