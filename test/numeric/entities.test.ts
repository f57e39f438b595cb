import { beforeAll, expect, test } from 'vitest';
import { fromFile, ParameterSet } from '../../src/engine/parameters.ts';
import { readArchitecture } from '../../src/experiments/pretrained.ts';
import { EntityRecogniser } from '../../src/models/entities/recogniser.ts';
import { expectClose, fixture, fixtureTensors, startTestEngine } from '../support/numeric.ts';

beforeAll(startTestEngine);

const expected = fixtureTensors('bert', 'entities.safetensors');
/** A word is its pieces' ids, joined by dashes. */
const tokenizer = { opening: [2], sep: 3, encodeWord: (word: string) => word.split('-').filter(Boolean).map(Number) };

async function scoreWords(sentences: string[][]): Promise<number[][]> {
  using parameters = new ParameterSet();
  const weights = (name, ...rest) =>
    fromFile(name.includes('classifier') ? expected : fixtureTensors('bert', 'model.safetensors'))(name, ...rest);
  const declare = parameters.from(weights, 'frozen');
  const recogniser = new EntityRecogniser(declare, readArchitecture(fixture('bert')), tokenizer, [...'OABCD']);
  return (await recogniser.scoreWords(sentences)).map((words) => words.flatMap((logits) => [...logits]));
}

test("each word's logits equal those that transformers gives its first piece", async () => {
  const logits = await scoreWords([['7', '9-30-12', '41', '15-16'], [], ['22-5', '50']]);
  expect(logits.map(({ length }) => length)).toEqual([20, 0, 10]);
  expectClose(logits.flat(), expected.read('logits').data);
});

test('a sentence longer than the model reads is cut between words, and every word gets a tag', async () => {
  const window = new Array(10).fill('7-8-9');
  const [whole, ...parts] = await scoreWords([[...window, '11', '', '12'], window, ['11', '', '12']]);
  expect(whole).toHaveLength(13 * 5);
  expectClose(whole, parts.flat());
});
