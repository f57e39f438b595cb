// The heads and adapters of the newer families, and every model on each of them. encoder.test.ts has their states.
import { beforeAll, describe, expect, test } from 'vitest';
import { noDropout } from '../../src/engine/dropout.ts';
import { fromFile, fromSeed, normal, ParameterSet } from '../../src/engine/parameters.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { Tagger } from '../../src/models/adapters/tagger.ts';
import { EntityRecogniser } from '../../src/models/entities/recogniser.ts';
import { buildModel, MODELS, stepsOf } from '../support/models.ts';
import {
  expectClose,
  expectSameTagging,
  fixture,
  fixtureEncoder,
  fixtureJson,
  fixtureTensors,
  lossAndGradients,
  roomFor,
  startTestEngine,
  valuesByName,
} from '../support/numeric.ts';

beforeAll(startTestEngine);

/** Large enough for every gradient to matter. */
const lively = (name, shape) => fromSeed(0)(name, shape, normal(0.3));
const categories = [{ name: 'a', labels: ['x', 'y', 'z'] }];

/** Compiling takes seconds for each model, so by default only the native backend takes them all. */
const { TEST_COMPILE, TEST_DEVICE, TEST_EVERY_MODEL } = process.env;
const thorough = test.runIf(TEST_EVERY_MODEL || !(TEST_COMPILE || TEST_DEVICE));

describe.each(['distilbert', 'mpnet', 'modernbert'])('%s', (family) => {
  const architecture = readArchitecture(fixture(family));
  const pretrained = fromFile(fixtureTensors(family, 'model.safetensors'));
  const { sequences, targets } = fixtureJson(family, 'rows.json');
  const examples = sequences.map((ids, row) => ({ ids, targets: [targets[row]] }));

  test("the baseline equals transformers' classifier", async () => {
    const expected = fixtureTensors(family, 'baseline.safetensors');
    const weights = { encoder: pretrained, head: () => fromFile(expected) };
    using tagger = new Tagger({ model: 'baseline', categories, adapters: [] }, architecture, weights);
    await expectSameTagging(expected, tagger, examples);
  });

  thorough.each(['pfeiffer', 'houlsby'])("%s adapters give PyTorch's logits and gradients", async (kind) => {
    const expected = fixtureTensors(family, `${kind}.safetensors`);
    using frozen = new ParameterSet();
    const own = () => fromFile(expected);
    const spec = { model: 'adapters', categories, adapters: [{ name: 'a', kind, bottleneck: 6 }] };
    const encoder = fixtureEncoder(family, frozen, 'frozen');
    using tagger = new Tagger(spec, architecture, { encoder, adapter: own, head: own });
    const { compared, trained } = await expectSameTagging(expected, tagger, examples);
    expect(trained).toEqual(compared);
  });

  thorough("entity tags equal transformers' token classification", async () => {
    const expected = fixtureTensors(family, 'entities.safetensors');
    using parameters = new ParameterSet();
    const either = (name, ...rest) => (expected.shapes.has(name) ? fromFile(expected) : pretrained)(name, ...rest);
    const tokenizer = { opening: [sequences[0][0]], sep: sequences[0].at(-1), encodeWord: (id) => [id] };
    const recogniser = new EntityRecogniser(parameters.from(either, 'frozen'), architecture, tokenizer, [...'OAB']);
    const logits = await recogniser.scoreWords(sequences.map((ids) => ids.slice(1, -1)));
    expectClose(
      logits.flat().flatMap((word) => [...word]),
      expected.read('logits').data,
    );
  });

  thorough('a step decays every matrix, and no norm or bias', async () => {
    const model = buildModel('baseline', {}, lively, family);
    const before = await valuesByName(model.parameters.all);
    // Clipping leaves so little of the gradient that only decay moves a weight.
    await stepsOf(model, { weight_decay: 100, clip_norm: 1e-15, micro_batch_tokens: 100 })();
    const after = await valuesByName(model.parameters.all);
    for (const [name, values] of before) {
      const factor = /norm\.|bias/i.test(name) ? 1 : 0.9;
      expectClose(
        after.get(name),
        values.map((value) => factor * value),
        name,
      );
    }
  });

  thorough.each(Object.keys(MODELS))('%s: every weight has a gradient, which padding does not change', async (name) => {
    const { parameters, objective, items } = buildModel(name, {}, lively, family);
    const findResults = (sizes) =>
      lossAndGradients(parameters, (batch) => objective.loss(batch, noDropout), objective.collate(items, sizes));
    const [exact, padded] = [await findResults(undefined), await findResults(roomFor(objective, items, 3))];
    expectClose(padded.loss, exact.loss);
    for (const [key, gradient] of exact.gradients) {
      expectClose(padded.gradients.get(key), gradient, key);
      // A softmax ignores what is added to all of its inputs, as a key's bias is.
      if (!key.endsWith('.bias')) expect(gradient.some(Boolean), key).toBe(true);
    }
  });
});
