import { rmSync } from 'node:fs';
import { afterAll, describe, expect, test } from 'vitest';
import { countElements, range } from '../../src/collections.ts';
import { relationOf, sentenceAt } from '../../src/models/raps/texts.ts';
import { dumps, useAbsentCard } from '../support/absent-card.ts';
import { buildModel, MODELS, stepsOf } from '../support/models.ts';

const H100 = 'NVIDIA H100 80GB HBM3';
const DEFAULTS = { micro_batch_tokens: undefined, precision: undefined };

afterAll(() => rmSync(dumps, { recursive: true }));

describe.each(['NVIDIA A100-SXM4-40GB', H100, 'NVIDIA B200'])('%s', (card) => {
  test.each(Object.keys(MODELS))('the step of %s compiles', async (name) => {
    const programs = useAbsentCard(card);
    await stepsOf(buildModel(name, { num_hidden_layers: 1 }), DEFAULTS)();
    expect(programs).toHaveLength(1);
    expect(programs[0].kernels).toBeGreaterThan(10);
  });
});

test.each([
  [5, 1],
  [10, 5],
])("the paper's %d-way %d-shot batch with BERT-base is one program, and fits a card of 12 GB", async (ways, shots) => {
  const programs = useAbsentCard(H100);
  const bertBase = { num_hidden_layers: 12, hidden_size: 768, num_attention_heads: 12, intermediate_size: 3072 };
  const sizes = { ...bertBase, vocab_size: 30_522, max_position_embeddings: 512 };
  const model = buildModel('RAPS attention-uas', sizes, (_, shape) => new Float32Array(countElements(shape)));
  // A little longer than FewRel's, whose sentences have 35 tokens on average.
  let made = 0;
  const ids = () => range(22 + ((7 * made++) % 31));
  const sentences = (count) => range(count).map(() => sentenceAt(ids(), 1, 3));
  const items = range(4).map(() => ({
    support: range(ways).map(() => sentences(shots)),
    queries: sentences(ways),
    relations: range(ways).map(() => relationOf(ids())),
    labels: range(ways),
  }));
  await stepsOf({ ...model, items }, DEFAULTS)();
  console.log(`${ways}-way ${shots}-shot`, programs);
  expect(programs).toHaveLength(1);
  // An update reads and writes 1.3 GB of weights and moments.
  expect(programs[0].movedBytes).toBeGreaterThan(2.6e9);
  // The driver and the libraries need about 1 GB besides.
  expect(programs[0].memoryBytes).toBeLessThan(11e9);
});
