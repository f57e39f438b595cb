import { basename } from 'node:path';
import type { HumsetConfig } from '../../config/humset.ts';
import { fromFile, fromSeed, ParameterSet, type WeightSource } from '../../engine/parameters.ts';
import type { Architecture } from '../../formats/architecture.ts';
import type { AdapterSpec } from '../../models/adapters/adapter.ts';
import { type Category, describeLabels, slugOf } from '../../models/adapters/categories.ts';
import { labelAttentionStart, labelVectors } from '../../models/adapters/label-attention.ts';
import { RECIPES, type Recipe } from '../../models/adapters/recipes.ts';
import { Tagger, type TaggerSpec } from '../../models/adapters/tagger.ts';
import { Encoder } from '../../models/encoder/encoder.ts';
import { findFamily } from '../../models/encoder/known-families.ts';
import { notice } from '../../progress.ts';
import { type EncoderWeights, type Pretrained, withStandardNames } from '../pretrained.ts';
import { findTrainedHead } from './continuation.ts';
import type { LabelledCorpus } from './corpus.ts';
import type { TrainedAdapter } from './library-format.ts';
import type { Stage } from './stages.ts';

/** Makes the taggers of an experiment as they are before training. They share one frozen encoder. */
export class TaggerBuilder implements Disposable {
  private readonly config: HumsetConfig;
  private readonly architecture: Architecture;
  private readonly weights: EncoderWeights;
  private readonly fresh: WeightSource;
  private readonly frozenParameters = new ParameterSet();
  private frozenEncoder?: Encoder;

  constructor(config: HumsetConfig, { architecture }: Pretrained, weights: EncoderWeights) {
    [this.config, this.architecture, this.weights] = [config, architecture, weights];
    this.fresh = fromSeed(config.seed);
  }

  /** A fusion needs `trained` adapters. Without them it gets untrained ones, which cost what real ones do. */
  async build(
    { model, folder, branches, ...stage }: Stage,
    corpus: LabelledCorpus,
    trained?: TrainedAdapter[],
  ): Promise<Tagger> {
    const recipe = RECIPES[model];
    const categories = corpus.categories.filter(({ name }) => stage.categories.includes(name));
    const spec: TaggerSpec = { model, categories, adapters: [], branches };
    const fused = recipe.settings === 'fusion' ? trained : undefined;
    if (recipe.adapters === 'trained') {
      spec.adapters = [this.adapterSpec(categories[0])];
    } else if (recipe.adapters) {
      spec.adapters = fused?.map((adapter) => adapter.spec) ?? corpus.categories.map((each) => this.adapterSpec(each));
      spec.fusion = `fusion_${basename(folder)}`;
    }
    const { source } = this.weights;
    // A branch starts as a copy of the pretrained last layer.
    const tuned: WeightSource = branches
      ? (name, ...rest) => source(name.replace(/^branches\.[^.]+\./, ''), ...rest)
      : source;
    return new Tagger(spec, this.architecture, {
      encoder: recipe.encoder === 'frozen' ? this.frozen() : tuned,
      pretrained: source,
      adapter: (name) => {
        const file = fused?.find((adapter) => adapter.spec.name === name)?.weights;
        return file ? fromFile(withStandardNames(file, this.architecture)) : this.fresh;
      },
      head: await this.startHeads(recipe.head, corpus, fused),
      fusion: this.fresh,
    });
  }

  private async startHeads(
    head: Recipe['head'],
    corpus: LabelledCorpus,
    fused?: TrainedAdapter[],
  ): Promise<(category: Category) => WeightSource> {
    if (head === 'label-attention') return this.startFromLabelNames(corpus);
    if (head === 'stock') return () => this.startFromPretrainedHead();
    if (!fused || !this.config.fusion.heads_from_adapters) return () => this.fresh;
    return (category) => {
      const trained = findTrainedHead(fused, category);
      if (!trained)
        notice(`The adapter for "${category.name}" has no head with these labels, so its head starts untrained.`);
      return trained ?? this.fresh;
    };
  }

  private startFromPretrainedHead(): WeightSource {
    const { source, has } = this.weights;
    const { pretrainedHead } = findFamily(this.architecture);
    return (name, ...rest) => {
      if (!pretrainedHead || !name.startsWith(pretrainedHead)) return this.fresh(name, ...rest);
      if (has(name)) return source(name, ...rest);
      notice(`The encoder has no ${name}, so that part of the head starts untrained.`);
      return this.fresh(name, ...rest);
    };
  }

  private async startFromLabelNames({
    categories,
    texts,
    train,
  }: LabelledCorpus): Promise<(category: Category) => WeightSource> {
    using parameters = new ParameterSet();
    const encoder = new Encoder(parameters.from(this.weights.source, 'frozen'), this.architecture);
    const vectors = await labelVectors(encoder, texts, categories.flatMap(describeLabels));
    const starts = new Map(
      categories.map((category) => [
        category,
        labelAttentionStart(vectors.splice(0, category.labels.length), train.shares(category)),
      ]),
    );
    return (category) => starts.get(category) as WeightSource;
  }

  private adapterSpec({ name }: Category): AdapterSpec {
    const { architecture: kind, reduction } = this.config.adapters;
    const bottleneck = Math.max(1, Math.floor(this.architecture.hidden_size / reduction));
    return { name: slugOf(name), kind, bottleneck };
  }

  private frozen(): Encoder {
    this.frozenEncoder ??= new Encoder(this.frozenParameters.from(this.weights.source, 'frozen'), this.architecture);
    return this.frozenEncoder;
  }

  [Symbol.dispose](): void {
    this.frozenParameters[Symbol.dispose]();
  }
}
