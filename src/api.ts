// What the package exports: load a run, and predict with it.
import { toRow } from './data/json-rows.ts';
import { requireInstance } from './data/queries.ts';
import { groupByRelation, readRelationSet } from './data/relations.ts';
import { classifierOf, loadExtractor } from './inference/relation-classifier.ts';
import { chooseModel, LoadedModel } from './inference/saved-model.ts';
import { tagRows } from './inference/tagging.ts';
import type { RelationPrediction, Tags } from './predictions.ts';

export { UserError } from './errors.ts';
export type { RelationPrediction, Tags };

export interface LoadOptions {
  /** The first model that a process loads settles the device for all. */
  device?: 'auto' | 'cuda' | 'webgpu' | 'cpu' | 'wasm';
}

export interface TaggerOptions extends LoadOptions {
  /** By default, the best on validation. */
  model?:
    | 'baseline'
    | 'adapters'
    | 'single'
    | 'multi'
    | 'scalearn-single'
    | 'scalearn-multi'
    | 'branched'
    | 'joint'
    | 'probe';
  /** The folder or weights file of the frozen encoder, if it has been moved since training. */
  encoder?: string;
}

export interface ClassifierOptions extends LoadOptions {
  /** Picks a relation even where the model would answer `none`. */
  alwaysAnswer?: boolean;
}

export interface Tagger {
  tag(texts: string[]): Promise<Tags[]>;
  /** Frees the weights. */
  close(): void;
}

/** A sentence, and two entities as they are written in it. */
export interface Sentence {
  text: string;
  head: string;
  tail: string;
}

export interface Example extends Sentence {
  relation: string;
  description?: string;
}

export interface RelationClassifier {
  classify(sentences: Sentence[]): Promise<RelationPrediction[]>;
  /** Frees the weights. */
  close(): void;
}

/** Loads the run folder of `humset train` or `humset fuse`. */
export async function loadTagger(
  run: string,
  { model, encoder, device = 'auto' }: TaggerOptions = {},
): Promise<Tagger> {
  const loaded = await LoadedModel.load(chooseModel({ run, model, encoder }), device);
  return {
    tag: async (texts) =>
      tagRows(
        loaded,
        texts.map((text) => loaded.texts.passages(text)),
      ),
    close: () => loaded[Symbol.dispose](),
  };
}

/** Loads the run folder of `raps train`. `support` is a few examples of each relation, or a file of them. */
export async function loadRelationClassifier(
  run: string,
  support: Example[] | string,
  { device = 'auto', alwaysAnswer }: ClassifierOptions = {},
): Promise<RelationClassifier> {
  const path = typeof support === 'string' ? support : 'The support set';
  const set = await (typeof support === 'string'
    ? readRelationSet(support)
    : groupByRelation(
        support.map((example, index) => toRow(example, `Example ${index + 1}`)),
        path,
      ));
  const extractor = await loadExtractor({ run, device });
  try {
    const classify = await classifierOf(extractor, path, set, { alwaysAnswer });
    return {
      classify: async (sentences) =>
        classify(
          sentences.map((each, index) =>
            extractor.texts.sentence(requireInstance(toRow(each, `Sentence ${index + 1}`))),
          ),
        ),
      close: () => extractor[Symbol.dispose](),
    };
  } catch (error) {
    extractor[Symbol.dispose]();
    throw error;
  }
}
