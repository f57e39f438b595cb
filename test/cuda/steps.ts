// A training step of each kind on a tiny model, and a record of what it asks of TensorFlow.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from '../../src/collections.ts';
import { AdamW } from '../../src/engine/adamw.ts';
import { tf } from '../../src/engine/backend.ts';
import { fromSeed, ParameterSet } from '../../src/engine/parameters.ts';
import { readArchitecture } from '../../src/formats/architecture.ts';
import { Tagger } from '../../src/models/adapters/tagger.ts';
import { Encoder } from '../../src/models/encoder/encoder.ts';
import { Matcher } from '../../src/models/raps/matcher.ts';
import { Raps } from '../../src/models/raps/model.ts';
import { relationOf, sentenceAt } from '../../src/models/raps/texts.ts';
import { takeStep } from '../../src/training/loop.ts';

const fixture = (path) => join(import.meta.dirname, '..', 'fixtures', path);
const fresh = fromSeed(0);
const ids = (length) => range(length).map((position) => 2 + position);

function raps(architecture, weights, variant) {
  const parameters = new ParameterSet();
  const declare = parameters.from(weights, 'trainable');
  const model = new Raps(
    new Encoder(declare, architecture),
    new Matcher(declare, variant, 2 * architecture.hidden_size),
  );
  const sentence = (length) => sentenceAt(ids(length), 1, 3);
  const episode = {
    support: [[5, 9].map(sentence), [6, 7].map(sentence)],
    queries: [8, 5].map(sentence),
    relations: model.matcher.usesRelations ? [4, 6].map(ids).map(relationOf) : [],
    labels: [0, 1],
  };
  return { parameters, loss: (dropout) => model.loss([episode], dropout) };
}

function tagger(architecture, kind, names, fusion, design = {}) {
  const spec = {
    categories: [{ name: 'a', labels: ['x', 'y'] }],
    adapters: names.map((name) => ({ name, kind, bottleneck: 4 })),
    fusion,
    ...design,
  };
  const encoder = names.length > 0 ? new Encoder(new ParameterSet().from(fresh, 'frozen'), architecture) : fresh;
  const model = new Tagger(spec, architecture, { encoder, adapter: () => fresh, head: () => fresh, fusion: fresh });
  const examples = [4, 9, 5].map((length) => ({ ids: ids(length), targets: [[0, 1]] }));
  return {
    parameters: model.parameters,
    loss: (dropout) => model.loss(examples, dropout, design.label_attention && [[1, 2]]),
  };
}

const { variants } = JSON.parse(readFileSync(fixture('raps/case.json'), 'utf8'));

export const MODELS = Object.fromEntries([
  ...variants.map((variant) => [
    `RAPS ${variant.name}`,
    (architecture, weights) => raps(architecture, weights, variant),
  ]),
  ['RAPS cosine', (architecture, weights) => raps(architecture, weights, { ...variants[0], scores: 'cosine' })],
  [
    'branched',
    (architecture) => tagger(architecture, 'pfeiffer', [], undefined, { branches: [['a']], frozen_layers: 1 }),
  ],
  [
    'joint',
    (architecture) => tagger(architecture, 'pfeiffer', [], undefined, { label_attention: true, frozen_layers: 0 }),
  ],
  ['ScaLearn', (architecture) => tagger(architecture, 'pfeiffer', ['a', 'b', 'c'], 'f', { scalearn: true })],
  ['baseline', (architecture) => tagger(architecture, 'pfeiffer', [])],
  ...['pfeiffer', 'houlsby'].flatMap((kind) => [
    [`${kind} adapter`, (architecture) => tagger(architecture, kind, ['a'])],
    [`${kind} fusion`, (architecture) => tagger(architecture, kind, ['a', 'b', 'c'], 'f')],
  ]),
]);

/** Builds a model. The function that it gives takes a step in `parts` micro-batches, with dropout, clipping and decay. */
export function stepsOf(name, sizes = {}, { parts = 2, weights = fresh } = {}) {
  const dropout = { hidden_dropout_prob: 0.1, attention_probs_dropout_prob: 0.1 };
  const { parameters, loss } = MODELS[name]({ ...readArchitecture(fixture('bert')), ...dropout, ...sizes }, weights);
  const settings = { betas: [0.9, 0.999], epsilon: 1e-8, bias_correction: true, weight_decay: 0.1, clip_norm: 1e-9 };
  const optimiser = new AdamW(parameters.trainable, settings);
  const batch = range(parts).map(() => ({ share: 1 / parts, loss }));
  let taken = 0;
  return () => takeStep(batch, optimiser, 0, taken++, 1e-3);
}

/** Everything that crosses the native binding during `work`. Types are TensorFlow's DataType numbers. */
export async function recordTraffic(work) {
  const backend = tf.backend();
  const { binding } = backend;
  const traffic = { calls: [], uploadedValues: 0, reads: [] };
  const typesById = new Map();
  const inputIdsOf = backend.getInputTensorIds;
  backend.getInputTensorIds = (tensors) => {
    const inputIds = inputIdsOf.call(backend, tensors);
    for (const [index, id] of inputIds.entries()) typesById.set(id, backend.tensorMap.get(tensors[index].dataId).dtype);
    return inputIds;
  };
  const spies = {
    createTensor(shape, type, values) {
      traffic.uploadedValues += values.length;
      return binding.createTensor(shape, type, values);
    },
    tensorDataSync(id) {
      const values = binding.tensorDataSync(id);
      traffic.reads.push(values.length);
      return values;
    },
    executeOp(op, attributes, inputIds, outputCount) {
      const types = attributes.filter(({ type }) => type === binding.TF_ATTR_TYPE);
      traffic.calls.push({
        op,
        inputs: inputIds.map((id) => typesById.get(id)),
        attributes: Object.fromEntries(types.map(({ name, value }) => [name, value])),
      });
      return binding.executeOp(op, attributes, inputIds, outputCount);
    },
  };
  backend.binding = Object.setPrototypeOf(spies, binding);
  try {
    await work();
    return traffic;
  } finally {
    Object.assign(backend, { binding, getInputTensorIds: inputIdsOf });
  }
}
