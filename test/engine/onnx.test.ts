// ONNX Runtime against the native backend, which the numeric suite checks against PyTorch.
import { globSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { range } from '../../src/collections.ts';
import { backend, useBackend } from '../../src/engine/backend.ts';
import { startEngine } from '../../src/engine/devices.ts';
import { embedWeight } from '../../src/engine/onnx/embedded-weights.ts';
import { FreeSizeWriter } from '../../src/engine/onnx/free-sizes.ts';
import { installOnnxRuntime } from '../../src/engine/onnx/install.ts';
import { useInt8 } from '../../src/engine/onnx/int8.ts';
import { OnnxOffload } from '../../src/engine/onnx/offload.ts';
import { encodeModel } from '../../src/engine/onnx/protobuf.ts';
import { SessionPool } from '../../src/engine/onnx/session-pool.ts';
import { scale } from '../../src/engine/ops.ts';
import { fromSeed } from '../../src/engine/parameters.ts';
import { Random } from '../../src/engine/random.ts';
import { Tensor } from '../../src/engine/tensor.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { dequantise, quantise } from '../../src/formats/quantisation.ts';
import { defineMatcherGraph, defineVectorGraph } from '../../src/inference/raps-export.ts';
import { defineTaggerGraph } from '../../src/inference/tagger-export.ts';
import { SupportSet } from '../../src/models/raps/support-set.ts';
import { relationOf } from '../../src/models/raps/texts.ts';
import { MODELS } from '../support/models.ts';
import { expectClose, fixture } from '../support/numeric.ts';

const FAMILIES = globSync('*/config.json', { cwd: fixture() }).map(dirname);
const MARKERS = [5, 6, 7, 8];
const random = new Random('onnx');
const drawIds = (length) => range(length).map(() => 10 + random.integer(40));

/** Far from their usual start, where adapters and heads would hardly show. */
const weights = (name, shape, initialiser) =>
  fromSeed(0)(name, shape, (own, index) => initialiser(own, index) + 0.15 * own.normal());
const build = (name, family) => MODELS[name](readArchitecture(fixture(family)), weights);

const ort = createRequire(import.meta.url)(await installOnnxRuntime());
beforeAll(() => startEngine('cpu').then(() => {}));

/** Gives a function from matrices and vectors, as lists, to the graph's outputs. */
async function openGraph(definition) {
  using writer = FreeSizeWriter.trace(definition);
  writer.graph.initializers.push(...(await Promise.all(Array.from(writer.weights.values(), embedWeight))).flat());
  const session = await ort.InferenceSession.create(encodeModel(writer.graph), { intraOpNumThreads: 1 });
  onTestFinished(() => session.release());
  return (inputs) => {
    const feeds = Object.entries(inputs).map(([name, rows]) => {
      const shape = Array.isArray(rows[0]) ? [rows.length, rows[0].length] : [rows.length];
      return [name, new ort.Tensor(definition.inputs[name].type, rows.flat(), shape)];
    });
    return session.run(Object.fromEntries(feeds));
  };
}

function pad(texts) {
  const columns = range(Math.max(...texts.map(({ length }) => length)));
  return {
    input_ids: texts.map((ids) => columns.map((at) => ids[at] ?? 0)),
    attention_mask: texts.map((ids) => columns.map((at) => Number(at < ids.length))),
  };
}

const TAGGERS = Object.keys(MODELS).filter((name) => !name.startsWith('RAPS'));

describe.each(FAMILIES)('graphs of free sizes on %s', (family) => {
  test.each(TAGGERS)('give the probabilities of %s', async (name) => {
    const { tagger } = build(name, family);
    const run = await openGraph(defineTaggerGraph([tagger]));
    for (const lengths of [[1], [7, 29, 2, 16]]) {
      const texts = lengths.map(drawIds);
      const expected = await tagger.probabilities(texts.map((ids) => ({ ids })));
      expectClose((await run(pad(texts))).probabilities.data, expected.flat(2), '', { relative: 0 });
    }
  });

  test.each(['RAPS attention-uas', 'RAPS pairs'])('give the vectors of %s', async (name) => {
    const model = build(name, family).objective;
    const run = await openGraph(defineVectorGraph(model, MARKERS));
    // The second has its tail first, and a marker's own token among its words. The third is a relation's text.
    const marked = [[2, -1, 11, 12, -2, 13, -3, 14, -4, 3], [2, -3, 15, -4, 5, 16, 17, -1, 18, -2, 19, 3], drawIds(6)];
    const spans = model.matcher.variant.entities !== 'markers';
    const between = (ids, open) => range(ids.indexOf(spans ? open - 1 : open) + 1).slice(ids.indexOf(open));
    const texts = marked.map((ids) =>
      ids.includes(-1)
        ? { ids: ids.map((id) => MARKERS[-1 - id] ?? id), halves: [between(ids, -1), between(ids, -3)] }
        : relationOf(ids),
    );
    const expected = (await model.encodeTexts(texts)).flatMap((vector) => [...vector]);
    expectClose((await run(pad(marked))).vectors.data, expected);
  });
});

test.each(Object.keys(MODELS).filter((name) => name.startsWith('RAPS')))('the matcher of %s', async (name) => {
  const model = build(name, 'bert').objective;
  const run = await openGraph(defineMatcherGraph(model.matcher, 2 * model.encoder.architecture.hidden_size));
  const drawTexts = (count) => range(count).map(() => relationOf(drawIds(6)));
  const encode = async (texts) => (await model.encodeTexts(texts)).map((vector) => [...vector]);
  for (const shots of [
    [1, 1],
    [3, 1, 2],
  ]) {
    const [support, texts, queries] = [shots.map(drawTexts), drawTexts(shots.length), drawTexts(4)];
    const { usesRelations } = model.matcher;
    const relations = support.map((sentences, way) => ({
      id: `${way}`,
      sentences,
      text: usesRelations ? texts[way] : undefined,
    }));
    const verdicts = await (await SupportSet.encode(model, relations)).judge(await model.encodeTexts(queries));
    const { probabilities } = await run({
      queries: await encode(queries),
      examples: await encode(support.flat()),
      labels: support.flatMap((own, way) => own.map(() => way)),
      relations: await encode(texts),
    });
    expectClose(
      probabilities.data,
      verdicts.flatMap((verdict) => verdict.probabilities),
    );
  }
});

test('a graph that would hold only for the sizes that it was traced at is refused', () => {
  const inputs = { x: { type: 'float32', shape: ['rows'] } };
  const compute = ({ x }) => ({ share: scale(x, 1 / x.size) });
  expect(() => FreeSizeWriter.trace({ slots: [], inputs, compute })).toThrow('depends on the sizes');
});

describe('a large job', () => {
  const texts = range(700).map((index) => ({ ids: drawIds(2 + (index % 28)) }));
  /** The table of words alone makes it a model that is worth offloading, and is too large to copy. */
  const large = { vocab_size: 180_000 };
  const buildLarge = (name, family) =>
    MODELS[name]({ ...readArchitecture(fixture(family)), ...large }, (key, shape, initialiser) => {
      if (shape[0] !== large.vocab_size) return weights(key, shape, initialiser);
      const table = new Float32Array(shape[0] * shape[1]);
      table.set(weights(key, [64, shape[1]], initialiser));
      return table;
    });

  async function predictNatively(tagger) {
    useBackend(backend);
    const probabilities = await tagger.probabilities(texts);
    useBackend(backend, new OnnxOffload());
    return probabilities.flat(2);
  }

  function watchSessions() {
    const spy = vi.spyOn(SessionPool.prototype, 'run');
    onTestFinished(() => spy.mockRestore());
    return spy.mock;
  }

  test.each(FAMILIES)('on %s runs in one graph of ONNX Runtime, and leaks nothing', async (family) => {
    const { tagger } = buildLarge(family === 'bert' ? 'multi' : 'probe', family);
    const expected = await predictNatively(tagger);
    const [sessions, live] = [watchSessions(), Tensor.liveCount];
    expectClose((await tagger.probabilities(texts)).flat(2), expected, '', { relative: 0 });
    expect(sessions.calls.length).toBeGreaterThan(4);
    expect(new Set(sessions.contexts).size).toBe(1);
    expect(Tensor.liveCount).toBe(live);
  });

  test('follows the weights as they change, and a small one stays on the backend', async () => {
    const { tagger, parameters } = buildLarge('joint', 'bert');
    await tagger.probabilities(texts);
    parameters.restore(fromSeed(1), [parameters.trainable.at(-1), tagger.encoder.weights[0]]);
    const sessions = watchSessions();
    const few = await tagger.probabilities(texts.slice(0, 9));
    expect(sessions.calls).toHaveLength(0);
    expectClose((await tagger.probabilities(texts)).slice(0, 9).flat(2), few.flat(2), '', { relative: 0 });
  });

  test('in 8 bits is near to float32, but not the same', async () => {
    const { tagger } = buildLarge('joint', 'bert');
    const expected = await predictNatively(tagger);
    useInt8(tagger.weights);
    const errors = (await tagger.probabilities(texts)).flat(2).map((p, index) => Math.abs(p - expected[index]));
    expect(Math.max(...errors)).toBeGreaterThan(1e-4);
    expect(Math.max(...errors)).toBeLessThan(0.05);
  });

  test('in 8 bits gives a text the same answer beside any others', async () => {
    const { tagger } = buildLarge('joint', 'bert');
    useInt8(tagger.weights);
    const together = (await tagger.probabilities(texts)).slice(0, 20);
    const alone = await Promise.all(texts.slice(0, 20).map((text) => tagger.probabilities([text])));
    expectClose(alone.flat(3), together.flat(2), '', { relative: 0 });
  });
});

test('a quantised matrix is within a step of its weights, cannot overflow, and is its own quantisation', () => {
  const shape = [40, 33];
  const data = fromSeed(0)('matrix', shape, (own, index) => (index < 33 ? 0 : own.normal()));
  const matrix = quantise({ shape, data });
  const restored = dequantise(matrix);
  for (const [index, value] of data.entries()) {
    expect(Math.abs(restored[index] - value)).toBeLessThanOrEqual(0.501 * matrix.scales[Math.floor(index / 33)]);
    if ((index % 33) % 2 === 1) expect(Math.abs(matrix.values[index - 1] + matrix.values[index])).toBeLessThan(128);
  }
  expect(quantise({ shape, data: restored }).values).toEqual(matrix.values);
});
