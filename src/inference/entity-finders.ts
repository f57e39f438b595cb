// The ways to find the entities of sentences: a token-classification model, or a list of names.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Entity, type Name, NameList } from '../data/entities.ts';
import { locateWords } from '../data/mentions.ts';
import { useInt8 } from '../engine/onnx/int8.ts';
import { ParameterSet } from '../engine/parameters.ts';
import { UserError } from '../errors.ts';
import { findEncoder, openEncoderWeights, tokenizerOf } from '../experiments/pretrained.ts';
import { EntityRecogniser } from '../models/entities/recogniser.ts';
import { decodeTags } from '../models/entities/tags.ts';

export const DEFAULT_ENTITY_MODEL = 'dslim/bert-base-NER';

export interface EntityFinder extends Disposable {
  /** What messages call it. */
  source: string;
  types: Set<string>;
  /** Spans of characters, in the order of each sentence. */
  find(sentences: string[]): Promise<Entity[][]>;
}

export function createNameFinder(source: string, names: Name[]): EntityFinder {
  const list = new NameList(names);
  return {
    source,
    types: list.types,
    find: async (sentences) => sentences.map((sentence) => list.find(sentence)),
    [Symbol.dispose]() {},
  };
}

/** `model` is a hub id or a folder. The engine must be running. */
export async function loadEntityModel(
  model: string,
  int8 = false,
): Promise<EntityFinder & { recogniser: EntityRecogniser }> {
  const place = existsSync(model) ? resolve(model) : model;
  const pretrained = await findEncoder({ model: place, init: 'pretrained', max_length: 0 }, 0);
  const tags = Object.values(pretrained.architecture.id2label ?? {}).map(String);
  if (!tags.includes('O')) {
    throw new UserError(
      `${model} does not tag entities: its config.json has no label "O". Try ${DEFAULT_ENTITY_MODEL}.`,
    );
  }
  using unfinished = new DisposableStack();
  const parameters = unfinished.use(new ParameterSet());
  const declare = parameters.from((await openEncoderWeights(pretrained)).source, 'frozen');
  const recogniser = new EntityRecogniser(declare, pretrained.architecture, tokenizerOf(pretrained), tags);
  if (int8) useInt8(parameters.all);
  const owned = unfinished.move();
  return {
    source: model,
    types: new Set(decodeTags(tags).map(({ type }) => type)),
    recogniser,
    async find(sentences) {
      const words = sentences.map(locateWords);
      const found = await recogniser.recognise(words.map((own) => own.map(({ word }) => word)));
      return found.map((entities, at) =>
        entities.map(({ start, end, type }) => ({ start: words[at][start].start, end: words[at][end - 1].end, type })),
      );
    },
    [Symbol.dispose]: () => owned.dispose(),
  };
}
