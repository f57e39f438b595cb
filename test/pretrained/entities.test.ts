import { expect, test } from 'vitest';
import { splitWords } from '../../src/data/mentions.ts';
import { loadEntityModel } from '../../src/inference/entity-finders.ts';
import { expectClose, fixtureJson, startTestEngine } from '../support/numeric.ts';

test("bert-base-NER: logits are within 1e-3 of transformers', and the entities are those of its pipeline", async () => {
  await startTestEngine();
  const { model, texts, logits, entities } = fixtureJson('pretrained', 'bert-base-NER.json');
  using finder = await loadEntityModel(model);
  const words = (await finder.recogniser.scoreWords(texts.map(splitWords))).flat();
  expectClose(
    words.flatMap((own) => [...own]),
    logits.flat(),
    model,
    { relative: 0, absolute: 1e-3 },
  );
  expect(await finder.find(texts)).toEqual(entities);
  expect(finder.types).toEqual(new Set(['PER', 'ORG', 'LOC', 'MISC']));
});
