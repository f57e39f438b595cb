// A training step of each kind on a tiny model.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from '../../src/collections.ts';
import { rapsModelSchema } from '../../src/config/raps.ts';
import { fromSeed, ParameterSet } from '../../src/engine/parameters.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { RECIPES } from '../../src/models/adapters/recipes.ts';
import { Tagger } from '../../src/models/adapters/tagger.ts';
import { Encoder } from '../../src/models/encoder/encoder.ts';
import { Matcher } from '../../src/models/raps/matcher.ts';
import { Raps } from '../../src/models/raps/model.ts';
import { relationOf, sentenceAt } from '../../src/models/raps/texts.ts';
import { Trainer } from '../../src/training/trainer.ts';

const fixture = (path) => join(import.meta.dirname, '..', 'fixtures', path);
const ids = (length) => range(length).map((position) => 2 + position);

function raps(architecture, weights, variant) {
  const parameters = new ParameterSet();
  const declare = parameters.from(weights, 'trainable');
  const model = new Raps(
    new Encoder(declare, architecture),
    new Matcher(declare, { ...rapsModelSchema.parse({}), ...variant }, 2 * architecture.hidden_size),
  );
  const episode = (extra) => {
    const sentence = (length) => sentenceAt(ids(length + extra), 1, 3);
    return {
      support: [[5, 9].map(sentence), [6, 7].map(sentence)],
      queries: [8, 5].map(sentence),
      relations: model.matcher.usesRelations ? [4, 6].map(ids).map(relationOf) : [],
      labels: [0, 1],
      otherPairs: variant.negatives === 'pairs' ? [sentence(7)] : undefined,
    };
  };
  return { parameters, objective: model, items: [0, 1].map(episode) };
}

function tagger(architecture, weights, model, kind = 'pfeiffer') {
  const recipe = RECIPES[model];
  const categories = ['a', 'b'].slice(recipe.heads === 'multi' ? 0 : 1).map((name) => ({ name, labels: ['x', 'y'] }));
  const names = { trained: ['a'], fusion: ['a', 'b', 'c'], scalearn: ['a', 'b', 'c'] }[recipe.adapters] ?? [];
  const spec = {
    model,
    categories,
    adapters: names.map((name) => ({ name, kind, bottleneck: 4 })),
    fusion: 'f',
    branches: recipe.head === 'branch' ? [['a'], ['b']] : undefined,
  };
  const encoder =
    recipe.encoder === 'frozen' ? new Encoder(new ParameterSet().from(weights, 'frozen'), architecture) : weights;
  const built = new Tagger(spec, architecture, {
    encoder,
    adapter: () => weights,
    head: () => weights,
    fusion: weights,
  });
  return {
    tagger: built,
    parameters: built.parameters,
    objective: built.objective(recipe.loss === 'positive-weights' ? categories.map(() => [1, 2]) : undefined),
    items: [4, 9, 5].map((length) => ({ ids: ids(length), targets: categories.map(() => [length % 2, 1]) })),
  };
}

const { variants } = JSON.parse(readFileSync(fixture('raps/case.json'), 'utf8'));

/** Each gives the parameters, the objective and a few items, for an architecture and its weights. */
export const MODELS = Object.fromEntries([
  ...variants.map((variant) => [`RAPS ${variant.name}`, (...built) => raps(...built, variant)]),
  ['RAPS cosine', (...built) => raps(...built, { ...variants[0], scores: 'cosine' })],
  ['RAPS pairs', (...built) => raps(...built, { entities: 'brackets', scores: 'distance', negatives: 'pairs' })],
  ...Object.keys(RECIPES).map((model) => [model, (...built) => tagger(...built, model)]),
  ...['adapters', 'single'].map((model) => [`${model}, Houlsby`, (...built) => tagger(...built, model, 'houlsby')]),
]);

export function buildModel(name, sizes = {}, weights = fromSeed(0), family = 'bert') {
  const dropout = { hidden_dropout_prob: 0.1, attention_probs_dropout_prob: 0.1 };
  return MODELS[name]({ ...readArchitecture(fixture(family)), ...dropout, ...sizes }, weights);
}

/** Gives a function that takes a step with dropout, clipping and decay: by default, in a micro-batch for each item. */
export function stepsOf({ items, ...model }, changes = {}) {
  const settings = { betas: [0.9, 0.999], epsilon: 1e-8, bias_correction: true, weight_decay: 0.1, clip_norm: 1e-9 };
  const trainer = new Trainer(
    { ...model, maxLength: 32, batch: () => items },
    { ...settings, micro_batch_tokens: 1, precision: 'float32', ...changes },
    0,
  );
  let taken = 0;
  return () => trainer.step(taken++, 1e-3)();
}
