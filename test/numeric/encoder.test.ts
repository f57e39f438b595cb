import * as fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import { tanh } from '../../src/engine/activations.ts';
import { backend } from '../../src/engine/backend.ts';
import { noDropout } from '../../src/engine/dropout.ts';
import { concat, gatherRows, multiply, reshape, scale, sumLast, sumSquares } from '../../src/engine/ops.ts';
import { fromSeed, ParameterSet } from '../../src/engine/parameters.ts';
import { upload } from '../../src/engine/program.ts';
import { floats, integers } from '../../src/engine/tensor.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { Encoder } from '../../src/models/encoder/encoder.ts';
import { findTierLimits } from '../../src/models/encoder/packing.ts';
import {
  expectClose,
  expectGradients,
  fixture,
  fixtureEncoder,
  fixtureJson,
  fixtureTensors,
  lossAndGradients,
  read,
  startTestEngine,
} from '../support/numeric.ts';

beforeAll(startTestEngine);

/** The states of every token, or of `positions`, in the order of the sequences. */
function statesOf(encoder, sequences, { dropout = noDropout, positions } = {}) {
  const { batch, layout } = encoder.collate(sequences.map((ids, index) => ({ ids, positions: positions?.[index] })));
  const rows = (positions ?? sequences).flatMap((own, index) => own.map((_, at) => layout.starts[index] + at));
  return gatherRows(encoder.encode(upload(batch), { dropout }), upload(integers(rows)));
}

async function resultsOf(parameters, encode) {
  const { others, gradients } = await lossAndGradients(
    parameters,
    () => sumSquares(tanh(encode())),
    {},
    () => [encode()],
  );
  return { states: others[0], gradients };
}

function expectSameResults(actual, expected) {
  expectClose(actual.states, expected.states);
  for (const [key, gradient] of expected.gradients) expectClose(actual.gradients.get(key), gradient, key);
}

describe.each(['bert', 'xlm-roberta', 'distilbert', 'mpnet', 'modernbert'])('%s', (name) => {
  const { sequences } = fixtureJson(name, 'case.json');
  const expected = fixtureTensors(name, 'expected.safetensors');

  test("hidden states and every gradient equal transformers'", async () => {
    using parameters = new ParameterSet();
    const encoder = fixtureEncoder(name, parameters, 'trainable');
    const encode = () => statesOf(encoder, sequences);
    expectClose(await read(encode), expected.read('hidden').data);

    const probe = expected.read('probe');
    const { gradients } = await lossAndGradients(parameters, () =>
      reshape(sumLast(reshape(multiply(encode(), upload(floats(probe.data, probe.shape))), [-1])), []),
    );
    expect(expectGradients(gradients, expected).sort()).toEqual([...gradients.keys()].sort());
  });

  test("a sequence's states depend neither on its neighbours nor on which positions are read", async () => {
    using parameters = new ParameterSet();
    const encoder = fixtureEncoder(name, parameters, 'frozen');
    const sizes = backend.compile && { laneLength: 32, lanes: 9, texts: 9, rows: 9 };
    const encode = (own) =>
      read((tokens) => encoder.encode(tokens, { dropout: noDropout }), encoder.collate(own, sizes).batch);
    const sequence = fc.array(fc.integer({ min: 2, max: 50 }), { minLength: 1, maxLength: 25, size: 'max' });
    const property = fc.property(fc.array(sequence, { minLength: 1, maxLength: 9 }), async (batch) => {
      const positions = batch.map((ids) => [ids.length - 1]);
      const together = await encode(batch.map((ids, index) => ({ ids, positions: positions[index] })));
      const width = encoder.architecture.hidden_size;
      for (const [index, ids] of batch.entries()) {
        const alone = await encode([{ ids }]);
        expectClose(
          together.slice(index * width, (index + 1) * width),
          alone.slice((ids.length - 1) * width, ids.length * width),
        );
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 10 });
  });

  test('reading a token or two of each sequence gives the states and gradients that reading all gives there', async () => {
    using parameters = new ParameterSet();
    const encoder = fixtureEncoder(name, parameters, 'trainable');
    // As under dropout, the attention weights no longer sum to one.
    const dropout = (x) => scale(x, 0.7);
    const batch = [2, 21, 5, 1, 9, 3, 20].map((length) => range(length).map((at) => 2 + ((7 * at + length) % 45)));
    const positions = batch.map(({ length }) => (length % 2 ? [length - 1, 0] : [length / 2]));
    const rows = positions.flatMap((own, index) => own.map((at) => batch.slice(0, index).flat().length + at));
    const all = await resultsOf(parameters, () =>
      gatherRows(statesOf(encoder, batch, { dropout }), upload(integers(rows))),
    );
    expectSameResults(await resultsOf(parameters, () => statesOf(encoder, batch, { dropout, positions })), all);
  });
});

test.each(['bert', 'mpnet', 'modernbert'])(
  '%s: a long sequence among short ones attends apart, with the states and gradients that each has alone',
  async (name) => {
    const lengths = [30, 25, 300, 30, 12, 28, 30, 29, 30, 27, 30];
    expect(findTierLimits(lengths)).toEqual([300, 30]);
    expect(findTierLimits([100, 25, 30, 12])).toEqual([100]);

    // A compiled batch has lanes of one length.
    if (backend.compile) return;

    using parameters = new ParameterSet();
    const architecture = { ...readArchitecture(fixture(name)), max_position_embeddings: 302, initializer_range: 0.3 };
    const encoder = new Encoder(parameters.from(fromSeed(0), 'trainable'), architecture);
    const batch = lengths.map((length, row) => range(length).map((at) => 2 + ((7 * at + row) % 45)));
    const encode = (sequences) => statesOf(encoder, sequences);
    const alone = await resultsOf(parameters, () =>
      concat(
        batch.map((ids) => encode([ids])),
        0,
      ),
    );
    expectSameResults(await resultsOf(parameters, () => encode(batch)), alone);
  },
);
