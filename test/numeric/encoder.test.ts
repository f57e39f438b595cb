import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { noDropout } from '../../src/engine/dropout.ts';
import { multiply, reshape, sumLast } from '../../src/engine/ops.ts';
import { ParameterSet } from '../../src/engine/parameters.ts';
import { read, tensorOf } from '../../src/engine/tensors.ts';
import {
  expectClose,
  expectGradients,
  fixtureEncoder,
  fixtureJson,
  fixtureTensors,
  lossAndGradients,
  startTestEngine,
} from '../support/numeric.ts';

beforeAll(startTestEngine);

describe.each(['bert', 'xlm-roberta'])('%s', (name) => {
  const { sequences } = fixtureJson(name, 'case.json');
  const expected = fixtureTensors(name, 'expected.safetensors');

  test("hidden states and every gradient equal transformers'", async () => {
    using parameters = new ParameterSet();
    const encoder = fixtureEncoder(name, parameters, 'trainable');
    const encode = () => encoder.encode(sequences, { dropout: noDropout });
    expectClose(await read(encode), expected.read('hidden').data);

    const probe = expected.read('probe');
    const { gradients } = await lossAndGradients(parameters, () =>
      reshape(sumLast(reshape(multiply(encode(), tensorOf(probe.data, probe.shape)), [-1])), []),
    );
    expect(expectGradients(gradients, expected).sort()).toEqual([...gradients.keys()].sort());
  });

  test("a sequence's states depend neither on its neighbours nor on which positions are read", async () => {
    using parameters = new ParameterSet();
    const encoder = fixtureEncoder(name, parameters, 'frozen');
    const sequence = fc.array(fc.integer({ min: 2, max: 50 }), { minLength: 1, maxLength: 25, size: 'max' });
    const property = fc.asyncProperty(fc.array(sequence, { minLength: 1, maxLength: 9 }), async (batch) => {
      const positions = batch.map((ids) => [ids.length - 1]);
      const together = await read(() => encoder.encode(batch, { dropout: noDropout, positions }));
      const width = encoder.architecture.hidden_size;
      for (const [index, ids] of batch.entries()) {
        const alone = await read(() => encoder.encode([ids], { dropout: noDropout }));
        expectClose(together.slice(index * width, (index + 1) * width), alone.slice(-width));
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 10 });
  });
});
