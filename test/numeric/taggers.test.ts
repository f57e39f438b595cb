import { beforeAll, describe, expect, test } from 'vitest';
import { mean } from '../../src/collections.ts';
import { fromFile, fromSeed, ParameterSet, readParameter } from '../../src/engine/parameters.ts';
import { findTrainedHead } from '../../src/experiments/humset/continuation.ts';
import { readLibraryAdapter } from '../../src/experiments/humset/library-format.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { Tagger } from '../../src/models/adapters/tagger.ts';
import {
  collated,
  expectSameTagging,
  fixture,
  fixtureEncoder,
  fixtureJson,
  fixtureTensors,
  read,
  startTestEngine,
} from '../support/numeric.ts';

beforeAll(startTestEngine);

const NAMES = ['a', 'b', 'c'];

function caseOf(kind) {
  const { encoder, sequences, targets } = fixtureJson('adapters', kind, 'case.json');
  return {
    encoder,
    categories: NAMES.map((name) => ({ name, labels: targets[name][0].map((_, index) => `${name}${index}`) })),
    examples: sequences.map((ids, row) => ({ ids, targets: NAMES.map((name) => targets[name][row]) })),
  };
}

describe.each(['pfeiffer', 'houlsby'])('ScaLearn over %s adapters', (kind) => {
  const { encoder: encoderName, categories, examples } = caseOf(kind);

  async function taggerOf(frozen, fusion) {
    const adapters = await Promise.all(
      NAMES.map((name) => readLibraryAdapter(fixture('adapters', kind, 'adapters', name))),
    );
    const encoder = fixtureEncoder(encoderName, frozen, 'frozen');
    const spec = { model: 'scalearn-multi', categories, adapters: adapters.map(({ spec }) => spec), fusion: 'a,b,c' };
    return new Tagger(spec, encoder.architecture, {
      encoder,
      adapter: (name) => fromFile(adapters[NAMES.indexOf(name)].weights),
      head: (category) => findTrainedHead(adapters, category),
      fusion,
    });
  }

  test("equals scaling the outputs of the adapters library's adapters", async () => {
    const expected = fixtureTensors('adapters', `scalearn-${kind}.safetensors`);
    using frozen = new ParameterSet();
    using tagger = await taggerOf(frozen, fromFile(expected));
    const { compared, trained } = await expectSameTagging(expected, tagger, examples);
    expect(trained.filter((name) => !name.startsWith('heads.'))).toEqual(compared);
  });

  test('starts at 2/n, and drops 0.3 of each matrix of scales', async () => {
    using frozen = new ParameterSet();
    using tagger = await taggerOf(frozen, fromSeed(0));
    const modules = [...tagger.fusion.modules.values()];
    expect(mean([...(await readParameter(modules[0].scales))])).toBeCloseTo(2 / 3, 3);
    const dropped = [];
    const objective = tagger.objective();
    await read(
      (batch) => objective.loss(batch, (x, rate) => dropped.push([x, rate]) && x),
      collated(objective, examples),
    );
    expect(dropped.filter(([, rate]) => rate === 0.3).map(([x]) => x.id)).toEqual(
      modules.map(({ scales }) => scales.value.id),
    );
  });
});

describe('on a partly frozen encoder', () => {
  const { encoder, categories, examples } = caseOf('houlsby');
  const pretrained = fromFile(fixtureTensors(encoder, 'model.safetensors'));

  function taggerOf(design, expected) {
    const own = fromFile(expected);
    const either = (name, ...rest) => (expected.shapes.has(name) ? own : pretrained)(name, ...rest);
    const weights = { encoder: either, pretrained, head: () => own, fusion: own };
    return new Tagger({ categories, adapters: [], ...design }, readArchitecture(fixture(encoder)), weights);
  }

  test("the branched model equals transformers' encoder with its last layer swapped, and trains nothing else", async () => {
    const expected = fixtureTensors('adapters', 'branched.safetensors');
    using tagger = taggerOf({ model: 'branched', branches: [['a', 'c'], ['b']] }, expected);
    const { compared, trained } = await expectSameTagging(expected, tagger, examples);
    expect(trained).toEqual(compared);
  });

  test("the joint model and its loss equal PyTorch's, and its embeddings do not train", async () => {
    const expected = fixtureTensors('adapters', 'joint.safetensors');
    using tagger = taggerOf({ model: 'joint' }, expected);
    const positiveWeights = categories.map(({ labels }) => labels.map((_, index) => 1 + 1.5 * index));
    const { trained } = await expectSameTagging(expected, tagger, examples, positiveWeights);
    expect(trained.filter((name) => name.includes('embeddings'))).toEqual([]);
  });
});
