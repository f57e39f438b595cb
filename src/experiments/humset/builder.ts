import type { HumsetConfig } from '../../config/humset.ts';
import { fromFile, fromSeed, ParameterSet, type WeightSource } from '../../engine/parameters.ts';
import type { AdapterSpec } from '../../models/adapters/adapter.ts';
import { type Category, slugOf } from '../../models/adapters/categories.ts';
import { BERT_POOLER } from '../../models/adapters/head.ts';
import type { TrainedAdapter } from '../../models/adapters/library-format.ts';
import { Tagger, type TaggerWeights } from '../../models/adapters/tagger.ts';
import { familyOf } from '../../models/encoder/architecture.ts';
import { Encoder } from '../../models/encoder/encoder.ts';
import { type EncoderWeights, type Pretrained, withStandardNames } from '../../models/encoder/pretrained.ts';
import { notice } from '../../progress.ts';
import { headOf } from './continuation.ts';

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

  baseline(category: Category): Tagger {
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

  adapter(category: Category): Tagger {
    const spec = { categories: [category], adapters: [this.adapterSpec(category)] };
    return new Tagger(spec, this.pretrained.architecture, this.untrained(this.frozen()));
  }

  /** A fusion of untrained adapters, which costs what a real one does. */
  trialFusion(categories: Category[], fused: Category[]): Tagger {
    const spec = { categories, adapters: fused.map((category) => this.adapterSpec(category)), fusion: 'trial' };
    return new Tagger(spec, this.pretrained.architecture, this.untrained(this.frozen()));
  }

  fusion(name: string, categories: Category[], adapters: TrainedAdapter[]): Tagger {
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
    const spec = { categories, adapters: adapters.map((adapter) => adapter.spec), fusion: name };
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
    return { encoder, adapter: () => this.fresh, head: () => this.fresh, fusion: this.fresh };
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
