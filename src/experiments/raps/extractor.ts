import { join } from 'node:path';
import { rapsModelSchema } from '../../config/raps.ts';
import { labelKey } from '../../data/labels.ts';
import { nameAfterId, type RelationSet, type RelationText } from '../../data/relations.ts';
import { fromSeed, ParameterSet, type WeightSource } from '../../engine/parameters.ts';
import { UserError } from '../../errors.ts';
import { readJson, writeJson } from '../../files.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { loadTokenizer, type Tokenizer } from '../../formats/tokenizer.ts';
import { Encoder } from '../../models/encoder/encoder.ts';
import { nameWordTable } from '../../models/encoder/known-families.ts';
import type { Relation } from '../../models/raps/episodes.ts';
import { shortenedCount } from '../../models/raps/evaluation.ts';
import { Matcher, type Variant } from '../../models/raps/matcher.ts';
import { Raps } from '../../models/raps/model.ts';
import type { NoneRule } from '../../models/raps/none.ts';
import { markerIds, TextMaker } from '../../models/raps/texts.ts';
import { notice } from '../../progress.ts';
import { describeEncoder, openEncoderWeights, type Pretrained, readArchitecture, tokenizerOf } from '../pretrained.ts';

/** The content of raps.json. */
export interface ExtractorSettings extends Partial<NoneRule> {
  model: Variant;
  max_length: number;
  descriptions: boolean;
  /** The relation texts given in training, which serve where no others are. */
  relations: [string, RelationText][];
}

const SETTINGS_FILE = 'raps.json';

/** A RAPS model with its weights and its way of reading text. */
export class Extractor implements Disposable {
  readonly parameters = new ParameterSet();
  readonly settings: ExtractorSettings;
  readonly model: Raps;
  readonly texts: TextMaker;

  private constructor(
    settings: ExtractorSettings,
    architecture: Architecture,
    tokenizer: Tokenizer,
    weights: { encoder: WeightSource; matcher: WeightSource },
  ) {
    this.settings = settings;
    this.texts = new TextMaker(tokenizer, settings.max_length, settings.model.entities);
    const frozen = settings.model.frozen_embeddings
      ? { declare: this.parameters.from(weights.encoder, 'frozen'), layers: 0 }
      : undefined;
    this.model = new Raps(
      new Encoder(this.parameters.from(weights.encoder, 'trainable'), architecture, { frozen }),
      new Matcher(this.parameters.from(weights.matcher, 'trainable'), settings.model, 2 * architecture.hidden_size),
    );
  }

  static async untrained(settings: ExtractorSettings, pretrained: Pretrained, seed: number): Promise<Extractor> {
    const tokenizer = tokenizerOf(pretrained, settings.max_length);
    const { vocab_size: storedRows } = pretrained.architecture;
    const vocab_size = Math.max(storedRows, ...markerIds(tokenizer, settings.model.entities).map((id) => id + 1));
    // This source gives whole tensors, so even a large frozen table is a parameter, and is saved with the rest.
    return new Extractor(settings, { ...pretrained.architecture, vocab_size }, tokenizer, {
      encoder: await openPretrained(pretrained, seed),
      matcher: fromSeed(seed),
    });
  }

  static settingsIn(folder: string): ExtractorSettings {
    const settings = readJson<ExtractorSettings>(join(folder, SETTINGS_FILE));
    // A key that the file leaves out has its default.
    return { ...settings, model: rapsModelSchema.parse(settings.model) };
  }

  static saved(folder: string, source: WeightSource): Extractor {
    const settings = Extractor.settingsIn(folder);
    return new Extractor(settings, readArchitecture(folder), loadTokenizer(folder), {
      encoder: source,
      matcher: source,
    });
  }

  get isInt8(): boolean {
    return this.model.weights.some(({ int8 }) => int8);
  }

  /** WiSE-FT (Wortsman et al. 2022): an encoder part of the way back to its start does better on other kinds of text. */
  mixWeights(trained: WeightSource, starting: WeightSource, share: number): void {
    const mixed: WeightSource = (...tensor) => {
      const start = starting(...tensor);
      return trained(...tensor).map((value, at) => value + share * (start[at] - value));
    };
    const { encoder, matcher } = this.model;
    this.parameters.restore(trained, matcher.weights);
    this.parameters.restore(
      mixed,
      encoder.weights.filter(({ trainable }) => trainable),
    );
  }

  describe(folder: string, none?: NoneRule): void {
    describeEncoder(folder, this.model.encoder.architecture, this.texts.tokenizer);
    writeJson(join(folder, SETTINGS_FILE), { ...this.settings, ...none });
  }

  /** Tokenises the relations of the file at `path`. One without a text is named by its id, as in FewRel 2.0. */
  prepare(
    path: string,
    { instances, descriptions, names = new Map() }: RelationSet,
    moreTexts: Iterable<[string, RelationText]> = [],
  ): Relation[] {
    const named = [...names].map(([id, name]): [string, RelationText] => [id, { name, description: '' }]);
    const known = new Map(
      [...named, ...this.settings.relations, ...moreTexts].map(([id, text]) => [labelKey(id), text]),
    );
    const textOf = (id: string): RelationText => {
      const text = known.get(labelKey(id));
      if (!text && /^P?\d+$/.test(id)) {
        throw new UserError(
          `${path}: relation "${id}" has no name. Give a file of names, such as FewRel's pid2name.json, ` +
            'as data.relations or --relations.',
        );
      }
      const description = this.settings.descriptions ? (descriptions.get(id) ?? text?.description) : '';
      return { name: text?.name ?? nameAfterId(id), description: description ?? '' };
    };
    const relations = [...instances].map(([id, examples]) => ({
      id,
      name: known.get(labelKey(id))?.name ?? id,
      symmetric: known.get(labelKey(id))?.symmetric,
      types: known.get(labelKey(id))?.types,
      ...(this.model.matcher.usesRelations && {
        text: this.texts.relation(textOf(id)),
        nameText: this.texts.relation({ ...textOf(id), description: '' }),
      }),
      sentences: examples.map((instance) => this.texts.distinctSentence(instance)),
    }));
    this.reportShortened(path, shortenedCount(relations));
    return relations;
  }

  reportShortened(path: string, count: number): void {
    if (count > 0)
      notice(`${path}: ${count} sentences were shortened to ${this.texts.maxLength} tokens, keeping both entities.`);
  }

  [Symbol.dispose](): void {
    this.parameters[Symbol.dispose]();
  }
}

export async function openPretrained(pretrained: Pretrained, seed: number): Promise<WeightSource> {
  return withNewWordRows((await openEncoderWeights(pretrained)).source, pretrained.architecture, fromSeed(seed));
}

/** Extends the word embeddings past their stored rows, for markers that the vocabulary lacks. */
function withNewWordRows(stored: WeightSource, architecture: Architecture, fresh: WeightSource): WeightSource {
  const [wordTable, storedRows] = [nameWordTable(architecture), architecture.vocab_size];
  return (name, shape, initialiser) => {
    const [rows, width] = shape;
    if (name !== wordTable || rows === storedRows) return stored(name, shape, initialiser);
    const table = new Float32Array(rows * width);
    table.set(stored(name, [storedRows, width], initialiser));
    table.set(fresh(`${name}.markers`, [rows - storedRows, width], initialiser), storedRows * width);
    return table;
  };
}
