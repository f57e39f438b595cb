import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { range } from '../../src/collections.ts';
import { rapsModelSchema } from '../../src/config/raps.ts';
import { Random } from '../../src/engine/random.ts';
import { sampleBatch } from '../../src/experiments/raps/sampling.ts';
import { checkEpisodesFit, type Relation, sampleEpisode } from '../../src/models/raps/episodes.ts';
import { relationOf } from '../../src/models/raps/texts.ts';

/** The first id of each text is the number of its relation. */
const relations: Relation[] = range(8).map((relation) => ({
  id: String(relation),
  text: relationOf([relation, 0]),
  nameText: relationOf([relation]),
  sentences: range(7 + relation).map((index) => ({ ...relationOf([relation, index]), shortened: false })),
}));

const upTo = (max: number, min = 1): fc.Arbitrary<number> => fc.integer({ min, max });

test('an episode has different relations and sentences, and labels that point to the right ones', async () => {
  const shapes = fc.record({ ways: upTo(8, 2), shots: upTo(4), queries: upTo(3) });
  const property = fc.property(shapes, fc.nat(), (shape, seed) => {
    const { support, queries, labels, relations: texts } = sampleEpisode(relations, shape, new Random(seed));
    const chosen = texts.map(({ ids }) => ids[0]);
    expect(new Set(chosen).size).toBe(shape.ways);
    expect(new Set([...support.flat(), ...queries]).size).toBe(shape.ways * (shape.shots + shape.queries));
    expect(support.map((shots) => shots.map(({ ids }) => ids[0]))).toEqual(
      chosen.map((relation) => new Array(shape.shots).fill(relation)),
    );
    expect(queries.map(({ ids }) => ids[0])).toEqual(labels.map((label) => chosen[label]));
  });
  await fc.assert(property, { seed: 1 });
});

const stepOf = (model, batch_size, step = 0) =>
  sampleBatch(
    { model: rapsModelSchema.parse(model), episodes: { ways: 3, shots: 1, queries: 1 }, training: { batch_size } },
    undefined,
    relations,
    step,
    1,
  );

test('with the batch as negatives, a step is one episode of as many ways as there are to be had', () => {
  const waysOf = (episodes) => episodes.map(({ support }) => support.length);
  expect(waysOf(stepOf({}, 2))).toEqual([3, 3]);
  expect(waysOf(stepOf({ negatives: 'batch' }, 2))).toEqual([6]);
  expect(waysOf(stepOf({ negatives: 'batch' }, 4))).toEqual([8]);
});

test.each([undefined, 0.25, 1])('a description dropout of %s drops that share', (rate) => {
  const texts = range(300).flatMap((step) => stepOf({ description_dropout: rate }, 1, step)[0].relations);
  expect(texts.filter(({ ids }) => ids.length === 1).length / texts.length).toBeCloseTo(rate ?? 0, 1);
});

test('a file that cannot fill an episode is refused', () => {
  const file = new Map([
    ['a', range(3)],
    ['b', range(2)],
  ]);
  const check = (ways: number, shots: number) => () => checkEpisodesFit('f.json', file, { ways, shots, queries: 1 });
  expect(check(2, 1)).not.toThrow();
  expect(check(3, 1)).toThrow('f.json has 2 relations, too few for 3 ways');
  expect(check(2, 2)).toThrow('relation "b" has 2 instances, and an episode needs 3');
});
