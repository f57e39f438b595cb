import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { differentiate } from '../../src/engine/autograd.ts';
import { tf } from '../../src/engine/backend.ts';
import { startEngine } from '../../src/engine/devices.ts';
import { fromFile } from '../../src/engine/parameters.ts';
import { readArchitecture } from '../../src/formats/architecture.ts';
import { openSafetensors } from '../../src/formats/safetensors.ts';
import { Encoder } from '../../src/models/encoder/encoder.ts';

/** The numeric suite runs once for each backend. */
export const startTestEngine = () => startEngine(process.env.TEST_DEVICE ?? 'cpu');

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

/** Host values by checkpoint key, for tensors that line up with `parameters`. */
export async function valuesByName(parameters, tensors = parameters.map(({ value }) => value)) {
  const values = new Map();
  for (const [index, { names }] of parameters.entries()) {
    const data = await tensors[index].data();
    const size = data.length / names.length;
    for (const [part, name] of names.entries()) values.set(name, data.slice(part * size, (part + 1) * size));
  }
  return values;
}

export async function lossAndGradients(parameters, compute) {
  const leaves = parameters.trainable.map(({ value }) => value);
  const { loss, gradients: sums } = differentiate([{ weight: 1, compute }], leaves);
  const gradients = leaves.map((leaf) => sums.take(leaf));
  const result = { loss: await loss.data(), gradients: await valuesByName(parameters.trainable, gradients) };
  tf.dispose([loss, gradients]);
  return result;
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
