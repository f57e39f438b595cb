import { basename } from 'node:path';
import type { HumsetConfig } from '../../config/humset.ts';
import { fromFile, fromSeed, ParameterSet, type WeightSource } from '../../engine/parameters.ts';
import { familyOf } from '../../formats/architecture.ts';
import type { AdapterSpec } from '../../models/adapters/adapter.ts';
import { type Category, slugOf } from '../../models/adapters/categories.ts';
import { BERT_POOLER } from '../../models/adapters/head.ts';
import { labelAttentionStart, labelVectors } from '../../models/adapters/label-attention.ts';
import { Tagger, type TaggerSpec, type TaggerWeights } from '../../models/adapters/tagger.ts';
import { Encoder } from '../../models/encoder/encoder.ts';
import { notice } from '../../progress.ts';
import { type EncoderWeights, type Pretrained, withStandardNames } from '../pretrained.ts';
import { headOf } from './continuation.ts';
import type { LabelledCorpus } from './corpus.ts';
import type { TrainedAdapter } from './library-format.ts';
import { isAttentionFusion } from './model-names.ts';
import type { Stage } from './stages.ts';

/** Makes the taggers of an experiment as they are before training. They share one frozen encoder. */
export class TaggerBuilder implements Disposable {
  private readonly frozenParameters = new ParameterSet();
  private frozenEncoder?: Encoder;
  private readonly fresh: WeightSource;

  constructor(
    private readonly config: HumsetConfig,
    private readonly pretrained: Pretrained,
    private readonly weights: EncoderWeights,
  ) {
    this.fresh = fromSeed(config.seed);
  }

  /** A fusion needs `adapters`. Without them it gets untrained ones, which cost what real ones do. */
  async build(stage: Stage, corpus: LabelledCorpus, adapters?: TrainedAdapter[]): Promise<Tagger> {
    const categories = corpus.categories.filter(({ name }) => stage.categories.includes(name));
    if (stage.model === 'baseline') return this.baseline(categories[0]);
    if (stage.model === 'adapters') return this.adapter(categories[0]);
    if (stage.model === 'joint') return this.joint(corpus);
    if (stage.branches) return this.branched(categories, stage.branches);
    const spec = {
      categories,
      fusion: `fusion_${basename(stage.folder)}`,
      scalearn: !isAttentionFusion(stage.model) || undefined,
    };
    if (adapters) return this.fusion(spec, adapters);
    const untrained = corpus.categories.map((category) => this.adapterSpec(category));
    return new Tagger({ ...spec, adapters: untrained }, this.pretrained.architecture, this.untrained(this.frozen()));
  }

  private baseline(category: Category): Tagger {
    const { source, has } = this.weights;
    const head: WeightSource = (name, ...rest) => {
      if (!name.startsWith(BERT_POOLER)) return this.fresh(name, ...rest);
      if (has(name)) return source(name, ...rest);
      notice(`The encoder has no ${name}, so that part of the head starts untrained.`);
      return this.fresh(name, ...rest);
    };
    const spec = { categories: [category], adapters: [] };
    return new Tagger(spec, this.pretrained.architecture, { ...this.untrained(source), head: () => head });
  }

  private adapter(category: Category): Tagger {
    const spec = { categories: [category], adapters: [this.adapterSpec(category)] };
    return new Tagger(spec, this.pretrained.architecture, this.untrained(this.frozen()));
  }

  private branched(categories: Category[], branches: string[][]): Tagger {
    const { source } = this.weights;
    const copied: WeightSource = (name, ...rest) => source(name.replace(/^branches\.[^.]+\./, ''), ...rest);
    const spec = { categories, adapters: [], branches, frozen_layers: 1 };
    return new Tagger(spec, this.pretrained.architecture, this.untrained(copied));
  }

  private async joint({ categories, texts, train }: LabelledCorpus): Promise<Tagger> {
    const { source } = this.weights;
    const { architecture } = this.pretrained;
    using parameters = new ParameterSet();
    const labels = categories.flatMap((category) => category.labels);
    const vectors = await labelVectors(new Encoder(parameters.from(source, 'frozen'), architecture), texts, labels);
    const starts = new Map(
      categories.map((category) => [
        category,
        labelAttentionStart(vectors.splice(0, category.labels.length), train.shares(category)),
      ]),
    );
    const spec = { categories, adapters: [], label_attention: true, frozen_layers: 0 };
    return new Tagger(spec, architecture, {
      ...this.untrained(source),
      head: (category) => starts.get(category) as WeightSource,
    });
  }

  private fusion(fusion: Omit<TaggerSpec, 'adapters'>, adapters: TrainedAdapter[]): Tagger {
    const head = (category: Category): WeightSource => {
      if (!this.config.fusion.heads_from_adapters) return this.fresh;
      const trained = headOf(adapters, category);
      if (!trained)
        notice(`The adapter for "${category.name}" has no head with these labels, so its head starts untrained.`);
      return trained ?? this.fresh;
    };
    const family = familyOf(this.pretrained.architecture);
    const files = new Map(
      adapters.map(({ spec, weights }) => [spec.name, fromFile(withStandardNames(weights, family))]),
    );
    const spec = { ...fusion, adapters: adapters.map((adapter) => adapter.spec) };
    return new Tagger(spec, this.pretrained.architecture, {
      ...this.untrained(this.frozen()),
      adapter: (adapter) => files.get(adapter) as WeightSource,
      head,
    });
  }

  private adapterSpec({ name }: Category): AdapterSpec {
    const { architecture: kind, reduction } = this.config.adapters;
    const bottleneck = Math.max(1, Math.floor(this.pretrained.architecture.hidden_size / reduction));
    return { name: slugOf(name), kind, bottleneck };
  }

  private untrained(encoder: TaggerWeights['encoder']): TaggerWeights {
    return {
      encoder,
      pretrained: this.weights.source,
      adapter: () => this.fresh,
      head: () => this.fresh,
      fusion: this.fresh,
    };
  }

  private frozen(): Encoder {
    this.frozenEncoder ??= new Encoder(
      this.frozenParameters.from(this.weights.source, 'frozen'),
      this.pretrained.architecture,
    );
    return this.frozenEncoder;
  }

  [Symbol.dispose](): void {
    this.frozenParameters[Symbol.dispose]();
  }
}
