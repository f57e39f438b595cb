import { beforeAll, expect, test } from 'vitest';
import { rapsModelSchema } from '../../src/config/raps.ts';
import { noDropout } from '../../src/engine/dropout.ts';
import { fromFile, fromSeed, ParameterSet } from '../../src/engine/parameters.ts';
import { Tensor } from '../../src/engine/tensor.ts';
import { Matcher } from '../../src/models/raps/matcher.ts';
import { Raps } from '../../src/models/raps/model.ts';
import { relationOf, sentenceAt } from '../../src/models/raps/texts.ts';
import { learningRate } from '../../src/training/schedule.ts';
import { Trainer } from '../../src/training/trainer.ts';
import {
  collated,
  expectClose,
  expectGradients,
  fixtureEncoder,
  fixtureJson,
  fixtureTensors,
  lossAndGradients,
  read,
  roomFor,
  startTestEngine,
  valuesByName,
} from '../support/numeric.ts';

beforeAll(startTestEngine);

const { batches, variants, optimisers } = fixtureJson('raps', 'case.json');

function episodesOf(batch, withRelations = true, textAt = sentenceAt) {
  const sentence = ({ ids, head, tail }) => textAt(ids, head, tail);
  return batch.map(({ support, queries, relations, labels }) => ({
    support: support.map((set) => set.map(sentence)),
    queries: queries.map(sentence),
    relations: withRelations ? relations.map(relationOf) : [],
    labels,
  }));
}

function modelOf(parameters, variant, fusionWeights) {
  const encoder = fixtureEncoder('bert', parameters, 'trainable');
  const size = 2 * encoder.architecture.hidden_size;
  return new Raps(
    encoder,
    new Matcher(parameters.from(fusionWeights, 'trainable'), { ...rapsModelSchema.parse({}), ...variant }, size),
  );
}

/** Compares with a fixture's logits, loss and gradients. `logits` names the fixture's logits for each mode. */
async function expectSameAs(expected, model, parameters, episodes, logits) {
  const { loss, gradients, others } = await lossAndGradients(
    parameters,
    (batch) => model.loss(batch, noDropout),
    collated(model, episodes),
    (batch) => Object.keys(logits).map((mode) => model.logits(batch, mode, noDropout)),
  );
  const realCount = episodes.length * episodes[0].queries.length * episodes[0].support.length;
  for (const [index, name] of Object.values(logits).entries()) {
    expectClose(others[index].subarray(0, realCount), expected.read(name).data, name);
  }
  expectClose(loss, expected.read('loss').data);
  expectGradients(gradients, expected);
}

test.each(variants)("$name: logits, loss and gradients equal PyTorch's", async (variant) => {
  const expected = fixtureTensors('raps', `${variant.name}.safetensors`);
  using parameters = new ParameterSet();
  const model = modelOf(parameters, variant, fromFile(expected));
  const episodes = episodesOf(batches[0], model.matcher.usesRelations);
  await expectSameAs(expected, model, parameters, episodes, { together: 'logits', alone: 'logits_alone' });
});

test("entity spans with cosine scores: logits, loss and gradients equal PyTorch's", async () => {
  const expected = fixtureTensors('raps', 'cosine.safetensors');
  using parameters = new ParameterSet();
  const model = modelOf(parameters, { prototype: 'attention', fusion: 'uas', scores: 'cosine' }, fromSeed(0));
  const episodes = episodesOf(batches[0], true, (ids, ...starts) => ({
    ids,
    halves: starts.map((at) => [at, at + 1]),
  }));
  await expectSameAs(expected, model, parameters, episodes, { together: 'logits' });
});

test.each([0, 2])("pairs as negatives, padded by %d: the loss and gradients equal PyTorch's", async (spare) => {
  using parameters = new ParameterSet();
  const variant = { prototype: 'mean', entities: 'brackets', scores: 'distance', negatives: 'pairs' };
  const model = modelOf(parameters, variant, fromSeed(0));
  const [others] = episodesOf(batches[1]);
  const episodes = episodesOf(batches[0]).map((episode) => ({ ...episode, otherPairs: others.queries.slice(0, 2) }));
  const batch = spare > 0 ? model.collate(episodes, roomFor(model, episodes, spare)) : collated(model, episodes);
  const { loss, gradients } = await lossAndGradients(parameters, (arrays) => model.loss(arrays, noDropout), batch);
  const expected = fixtureTensors('raps', 'pairs.safetensors');
  expectClose(loss, expected.read('loss').data);
  expectGradients(gradients, expected);
});

test.each(['attention', 'mean'])(
  '%s: a relation with fewer shots scores as it does without padding',
  async (prototype) => {
    using parameters = new ParameterSet();
    const model = modelOf(parameters, { prototype, fusion: 'uas' }, fromSeed(0));
    const [episode] = episodesOf(batches[1]);
    const logitsWith = (support) =>
      read((batch) => model.logits(batch, 'alone', noDropout), model.collate([{ ...episode, support }]));
    const oneShot = episode.support.map((set) => set.slice(0, 1));
    const uneven = await logitsWith([oneShot[0], ...episode.support.slice(1)]);
    const [short, full] = [await logitsWith(oneShot), await logitsWith(episode.support)];
    expectClose(
      uneven,
      full.map((logit, index) => (index % episode.support.length === 0 ? short[index] : logit)),
    );
  },
);

const trainings = optimisers.flatMap((optimiser) => [4096, 1].map((maxTokens) => ({ ...optimiser, maxTokens })));

test.each(trainings)(
  "$name in parts of $maxTokens tokens: 20 steps equal PyTorch's, and leak no tensor",
  async (settings) => {
    using parameters = new ParameterSet();
    const model = modelOf(parameters, { prototype: 'attention', fusion: 'uas' }, fromSeed(0));
    const training = {
      ...settings,
      betas: [0.9, 0.999],
      schedule: 'linear',
      micro_batch_tokens: settings.maxTokens,
      precision: 'float32',
    };
    const batch = (step) => episodesOf(batches[step % batches.length]);
    using trainer = new Trainer({ parameters, objective: model, maxLength: 32, batch }, training, 0);

    const reports = [];
    const tensorCounts = new Set();
    for (const step of batches.keys()) {
      reports.push(await trainer.step(step, learningRate(training, step, batches.length))());
      tensorCounts.add(Tensor.liveCount);
    }
    expect(tensorCounts.size).toBe(1);
    expectClose(
      reports.map(({ loss }) => loss),
      settings.losses,
      'losses',
    );
    expectClose(
      reports.map(({ gradientNorm }) => gradientNorm),
      settings.gradient_norms,
      'norms',
    );
    const expected = fixtureTensors('raps', `${settings.name}.safetensors`);
    for (const [name, values] of await valuesByName(parameters.all)) {
      // A key's bias has no true gradient, so Adam amplifies rounding there. PyTorch in float32 is off by 1e-5 itself.
      const absolute = name.endsWith('key.bias') ? 1e-4 : 1e-5;
      expectClose(values, expected.read(name).data, name, { relative: 0, absolute });
    }
  },
);
