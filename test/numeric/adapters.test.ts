import { beforeAll, describe, expect, test } from 'vitest';
import { softmax } from '../../src/engine/activations.ts';
import { noDropout } from '../../src/engine/dropout.ts';
import { add, concat, matMul, multiply, split, sumLast, sumSquares, swapAxes } from '../../src/engine/ops.ts';
import { fromFile, fromSeed, normal, ParameterSet } from '../../src/engine/parameters.ts';
import { Tensor } from '../../src/engine/tensor.ts';
import { findTrainedHead } from '../../src/experiments/humset/continuation.ts';
import { readLibraryAdapter } from '../../src/experiments/humset/library-format.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { Adapter, DESIGNS, hookModules } from '../../src/models/adapters/adapter.ts';
import { Fusion } from '../../src/models/adapters/fusion.ts';
import { meanAttention } from '../../src/models/adapters/mean-attention.ts';
import { Tagger } from '../../src/models/adapters/tagger.ts';
import { Trainer } from '../../src/training/trainer.ts';
import {
  expectClose,
  expectSameTagging,
  fixture,
  fixtureEncoder,
  fixtureJson,
  fixtureTensors,
  lossAndGradients,
  read,
  seededDropout,
  startTestEngine,
  valuesByName,
} from '../support/numeric.ts';

beforeAll(startTestEngine);

const MODELS = {
  adapter: { model: 'adapters', adapters: ['a'], heads: ['a'] },
  single: { model: 'single', adapters: ['a', 'b', 'c'], heads: ['a'], fusion: 'a,b,c' },
  multi: { model: 'multi', adapters: ['a', 'b', 'c'], heads: ['a', 'b', 'c'], fusion: 'a,b,c' },
};

describe.each(['pfeiffer', 'houlsby'])('%s', (kind) => {
  const { encoder: encoderName, sequences, targets } = fixtureJson('adapters', kind, 'case.json');
  const examplesFor = (heads) =>
    sequences.map((ids, row) => ({ ids, targets: heads.map((head) => targets[head][row]) }));
  const libraryAdapter = (name) => readLibraryAdapter(fixture('adapters', kind, 'adapters', name));

  /** Built from the files that the library itself saved. */
  async function taggerOf({ model, adapters: names, heads, fusion }, frozen) {
    const adapters = await Promise.all(names.map(libraryAdapter));
    const named = (name) => adapters[names.indexOf(name)];
    const categories = heads.map((name) => ({ name, labels: named(name).head.labels }));
    const encoder = fixtureEncoder(encoderName, frozen, 'frozen');
    return new Tagger({ model, categories, adapters: adapters.map(({ spec }) => spec), fusion }, encoder.architecture, {
      encoder,
      adapter: (name) => fromFile(named(name).weights),
      head: (category) => findTrainedHead(adapters, category),
      fusion: fromFile(fixtureTensors('adapters', kind, 'fusion', 'model_adapter_fusion.safetensors')),
    });
  }

  const expectSameAs = (expected, tagger, heads) => expectSameTagging(expected, tagger, examplesFor(heads));

  test.each(Object.keys(MODELS))("%s: logits, loss and every gradient equal the adapters library's", async (name) => {
    using frozen = new ParameterSet();
    using tagger = await taggerOf(MODELS[name], frozen);
    const expected = fixtureTensors('adapters', kind, `${name}.safetensors`);
    const { compared, trained } = await expectSameAs(expected, tagger, MODELS[name].heads);
    expect(compared.sort()).toEqual(trained.sort());
  });

  test("the baseline on its encoder equals transformers' classifier", async () => {
    const expected = fixtureTensors('adapters', `baseline-${encoderName}.safetensors`);
    const spec = { model: 'baseline', categories: [{ name: 'a', labels: ['x', 'y', 'z'] }], adapters: [] };
    const weights = {
      encoder: fromFile(fixtureTensors(encoderName, 'model.safetensors')),
      head: () => fromFile(expected),
    };
    using tagger = new Tagger(spec, readArchitecture(fixture(encoderName)), weights);
    await expectSameAs(expected, tagger, ['a']);
  });

  test("mean attention over real tokens equals the library's", async () => {
    using frozen = new ParameterSet();
    using tagger = await taggerOf(MODELS.single, frozen);
    const attention = await meanAttention(tagger, tagger.fusion, examplesFor([]));
    expectClose(attention.flat(), fixtureTensors('adapters', kind, 'single.safetensors').read('attention').data);
  });

  test("an imported head's rows follow the category's order of labels, and other labels are refused", async () => {
    const adapter = await libraryAdapter('a');
    const biasesFor = (labels) => findTrainedHead([adapter], { name: 'a', labels })?.('heads.a.4.bias', [3]);
    expect(biasesFor(['A2', 'a1', 'a0'])).toEqual(biasesFor(['a0', 'a1', 'a2']).toReversed());
    expect(biasesFor(['a0', 'a1', 'other'])).toBeUndefined();
  });

  test.each(['adapter', 'multi'])(
    '%s: training changes what is trainable, no bit of the rest, and leaks no tensor',
    async (name) => {
      using frozen = new ParameterSet();
      using tagger = await taggerOf(MODELS[name], frozen);
      const all = [...frozen.all, ...tagger.parameters.all];
      const before = await valuesByName(all);
      const settings = {
        betas: [0.9, 0.999],
        epsilon: 1e-8,
        bias_correction: true,
        weight_decay: 0.1,
        clip_norm: 1,
        precision: 'float32',
      };
      const batch = () => examplesFor(MODELS[name].heads);
      using trainer = new Trainer(
        { parameters: tagger.parameters, objective: tagger.objective(), maxLength: 32, batch },
        settings,
        0,
      );
      const tensorCounts = new Set();
      for (const step of [0, 1, 2]) {
        await trainer.step(step, 1e-2)();
        tensorCounts.add(Tensor.liveCount);
      }
      expect(tensorCounts.size).toBe(1);

      const after = await valuesByName(all);
      const changed = [...after.keys()].filter(
        (key) => !Buffer.from(after.get(key).buffer).equals(Buffer.from(before.get(key).buffer)),
      );
      const trained = name === 'adapter' ? /\.adapters\.|^heads\./ : /\.adapter_fusion_layer\.|^heads\./;
      // Without score dropout, a key's bias may have a gradient of exactly zero.
      const decisive = (key) => !/adapter_fusion_layer.*key\.bias$/.test(key);
      expect(changed.filter(decisive)).toEqual([...after.keys()].filter((key) => trained.test(key) && decisive(key)));
    },
  );

  test.each([0, 0.4])(
    'low-rank fusion equals the plain form, with a fixed mask that drops %d of the scores',
    async (rate) => {
      using parameters = new ParameterSet();
      const encoder = fixtureEncoder(encoderName, parameters, 'frozen');
      const architecture = { ...encoder.architecture, attention_probs_dropout_prob: rate };
      const large = (name, shape) => fromSeed(1)(name, shape, normal(0.3));
      const adapters = [5, 2, 7].map(
        (bottleneck) =>
          new Adapter(parameters.from(large, 'frozen'), { name: `n${bottleneck}`, kind, bottleneck }, architecture),
      );
      const fusion = new Fusion(parameters.from(large, 'trainable'), 'f', adapters, architecture);

      const plainHook = (dropout) =>
        hookModules(kind, fusion.modules, ({ query, key, value, directions: { bottlenecks } }, z) => {
          const outputs = bottlenecks.map(({ down, up }) => up.apply(DESIGNS[kind].activation(down.apply(z))));
          const scores = concat(
            outputs.map((u) => sumLast(multiply(query.apply(z), key.apply(u)))),
            1,
          );
          const shares = split(swapAxes(softmax(dropout(scores, rate)), 0, 1), [1, 1, 1]);
          const terms = outputs.map((u, i) =>
            multiply(swapAxes(shares[i], 0, 1), matMul(u, value.value, { right: true })),
          );
          return terms.reduce((total, term) => add(total, term));
        });
      const [plain, lowRank] = [plainHook, (dropout) => fusion.hook(dropout)].map(
        (hookWith) => (tokens) => encoder.encode(tokens, { dropout: noDropout, hook: hookWith(seededDropout(3, 0)) }),
      );

      const { batch } = encoder.collate(sequences.map((ids) => ({ ids })));
      expectClose(await read(lowRank, batch), await read(plain, batch));
      const expected = await lossAndGradients(parameters, (tokens) => sumSquares(softmax(plain(tokens))), batch);
      const actual = await lossAndGradients(parameters, (tokens) => sumSquares(softmax(lowRank(tokens))), batch);
      for (const [name, gradient] of expected.gradients) expectClose(actual.gradients.get(name), gradient, name);
      // The key's bias cancels in the softmax unless scores are dropped.
      const [, keyBias] = [...expected.gradients].find(([name]) => name.endsWith('key.bias'));
      expect(Math.max(...keyBias.map(Math.abs)) > 1e-4).toBe(rate > 0);
    },
  );
});
