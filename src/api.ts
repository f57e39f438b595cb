// What the package exports: load a run, and predict with it.
import { getText, type Row } from './data/columns.ts';
import { parseEntities, readNames } from './data/entities.ts';
import { toRow } from './data/json-rows.ts';
import { requireInstance } from './data/queries.ts';
import { groupByRelation, parseRelationRows, readRelationSet } from './data/relations.ts';
import { UserError } from './errors.ts';
import { readTestSet, relationTextsIn } from './experiments/raps/data.ts';
import { createNameFinder, loadEntityModel } from './inference/entity-finders.ts';
import { refuseExported } from './inference/exported-folder.ts';
import { classify, encodeSupport, loadExtractor, type Sought } from './inference/relation-classifier.ts';
import { labelRows, scoreSupport } from './inference/relation-scores.ts';
import { findModel, LoadedModel } from './inference/saved-model.ts';
import { addKeyWords, tagRows } from './inference/tagging.ts';
import { TripleFinder } from './inference/triples.ts';
import type { SupportScore } from './models/raps/support-scores.ts';
import type { Extraction, RelationPrediction, Tags, Triple } from './predictions.ts';

export type { Extraction, RelationPrediction, SupportScore, Tags, Triple };
export { UserError };

export interface LoadOptions {
  /** The first model that a process loads settles the device for all. */
  device?: 'auto' | 'cuda' | 'webgpu' | 'cpu' | 'wasm';
  /** Computes in 8 bits on a CPU: faster on many texts, but answers near a threshold may change. */
  int8?: boolean;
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

/** A row of a file of relations. */
export interface RelationDescription {
  relation: string;
  name?: string;
  description?: string;
  /** Whether it holds both ways, as "spouse" does. */
  symmetric?: boolean;
  /** The types that its entities may have, in extraction. */
  head_type?: string | string[];
  tail_type?: string | string[];
}

export interface RelationOptions extends LoadOptions {
  /** What is known of the relations, or a file of that. */
  relations?: RelationDescription[] | string;
}

export interface ExtractorOptions extends RelationOptions {
  /** The entities to find, or a file of them, in place of a model. */
  names?: (string | { name: string; type?: string })[] | string;
  /** A token-classification model: a hub id or a folder. By default `dslim/bert-base-NER`. */
  entityModel?: string;
}

export interface ClassifierOptions extends RelationOptions {
  /** Picks a relation even where the model would answer `none`. */
  alwaysAnswer?: boolean;
}

export interface Tagger {
  /** `explain` adds the words behind each label, which takes many times as long. */
  tag(texts: string[], options?: { explain?: boolean }): Promise<Tags[]>;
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
  /** As `raps eval --support`: scores the answers to labelled sentences, or to a file of them. */
  score(labelled: Example[] | string): Promise<SupportScore>;
  /** Frees the weights. */
  close(): void;
}

/** A text with its entities, as spans of characters. Those are counted as Python does, and the end is left out. */
export interface MarkedText {
  text: string;
  entities: { start: number; end: number; type?: string }[];
}

export interface RelationExtractor {
  extract(texts: (string | MarkedText)[]): Promise<Extraction[]>;
  /** Frees the weights. */
  close(): void;
}

/** Loads the run folder of `humset train` or `humset fuse`, or an exported folder. */
export async function loadTagger(
  run: string,
  { model, encoder, device = 'auto', int8 }: TaggerOptions = {},
): Promise<Tagger> {
  const loaded = await LoadedModel.load(findModel({ run, model, encoder, int8 }), device);
  return {
    async tag(texts, { explain } = {}) {
      const passages = texts.map((text) => loaded.texts.passages(text));
      const answers = await tagRows(loaded, passages);
      if (!explain) return answers;
      const rows = answers.map((answer, row) => ({ text: texts[row], answer }));
      return Array.fromAsync(addKeyWords(loaded, rows), ({ answer }) => answer);
    },
    close: () => loaded[Symbol.dispose](),
  };
}

/**
 * Loads the run folder of `raps train`, or an exported folder. `support` is a few examples of each relation, or a file
 * of them. With an empty list, the relations are those of `options.relations`.
 */
export async function loadRelationClassifier(
  run: string,
  support: Example[] | string,
  { device = 'auto', int8, relations, alwaysAnswer }: ClassifierOptions = {},
): Promise<RelationClassifier> {
  const sought = await gatherSought(support, relations);
  using stack = new DisposableStack();
  const extractor = stack.use(await loadExtractor({ run, device, int8 }));
  const encoded = await encodeSupport(extractor, sought, alwaysAnswer);
  const owned = stack.move();
  return {
    async classify(sentences) {
      const instances = toRows(sentences, 'Sentence').map(requireInstance);
      return classify(
        extractor,
        encoded,
        instances.map((instance) => extractor.texts.sentence(instance)),
      );
    },
    async score(labelled) {
      refuseExported(run);
      const data = typeof labelled === 'string' ? labelled : 'The list of sentences';
      const given =
        typeof labelled === 'string' ? undefined : await groupByRelation(toRows(labelled, 'Sentence'), data);
      return scoreSupport(extractor, encoded, data, labelRows(await readTestSet({ run, data }, given), sought));
    },
    close: () => owned.dispose(),
  };
}

/** As `loadRelationClassifier`, for plain text whose entities are not marked. */
export async function loadRelationExtractor(
  run: string,
  support: Example[] | string,
  { device = 'auto', int8, relations, names, entityModel }: ExtractorOptions = {},
): Promise<RelationExtractor> {
  if (names && entityModel) throw new UserError('Give names or entityModel, not both.');
  const sought = await gatherSought(support, relations);
  const listed =
    typeof names === 'string'
      ? await readNames(names)
      : names?.map((name) => (typeof name === 'string' ? { name } : name));
  using stack = new DisposableStack();
  const extractor = stack.use(await loadExtractor({ run, device, int8 }));
  const chosen = entityModel
    ? await loadEntityModel(entityModel, extractor.isInt8)
    : listed && createNameFinder('the list of names', listed);
  const finder = stack.use(await TripleFinder.create(extractor, sought, chosen));
  const owned = stack.move();
  return {
    async extract(texts) {
      const rows = toRows(
        texts.map((text) => (typeof text === 'string' ? { text } : text)),
        'Text',
      );
      return finder.extract(
        rows.map((row) => {
          const text = getText(row, 'text');
          return { text, entities: parseEntities(row, text) };
        }),
      );
    },
    close: () => owned.dispose(),
  };
}

function toRows(items: object[], noun: string): Row[] {
  return items.map((item, index) => toRow(item, `${noun} ${index + 1}`));
}

async function gatherSought(support: Example[] | string, relations: RelationOptions['relations']): Promise<Sought> {
  const path = typeof support === 'string' ? support : 'The support set';
  const texts = Array.isArray(relations)
    ? [...(await parseRelationRows(toRows(relations, 'Relation'), 'The list of relations'))]
    : await relationTextsIn(relations);
  if (typeof support === 'string') return { path, texts, examples: await readRelationSet(support) };
  if (support.length === 0 && relations) return { path: 'The list of relations', texts };
  return { path, texts, examples: await groupByRelation(toRows(support, 'Example'), path) };
}
