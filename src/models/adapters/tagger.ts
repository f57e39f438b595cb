import { rowsOf } from '../../collections.ts';
import { type Dropout, noDropout } from '../../engine/dropout.ts';
import { binaryCrossEntropy } from '../../engine/losses.ts';
import { add, scale } from '../../engine/ops.ts';
import { ParameterSet, type WeightSource } from '../../engine/parameters.ts';
import { readAll, retain, type Tensor, tensorOf } from '../../engine/tensors.ts';
import { ExplainedError } from '../../errors.ts';
import type { Architecture } from '../encoder/architecture.ts';
import { Encoder } from '../encoder/encoder.ts';
import { inferInBatches, type Watch } from '../encoder/inference.ts';
import { Adapter, type AdapterSpec } from './adapter.ts';
import { type Category, slugOf } from './categories.ts';
import { Fusion } from './fusion.ts';
import { adapterHead, Head, type HeadLayout, stockHead } from './head.ts';

/** No adapter is the fully fine-tuned baseline. One is trained itself. Under a fusion, they are frozen. */
export interface TaggerSpec {
  categories: Category[];
  adapters: AdapterSpec[];
  /** The fusion's name in parameter keys. */
  fusion?: string;
}

export interface TaggerWeights {
  /** A frozen encoder, which taggers share; or the weights of one to fine-tune. */
  encoder: Encoder | WeightSource;
  adapter(name: string): WeightSource;
  head(category: Category): WeightSource;
  fusion: WeightSource;
}

export interface Tokens {
  ids: number[];
}

export interface Example extends Tokens {
  /** 0 or 1, by category and label. */
  targets: number[][];
}

/** A multi-label classifier with a head for each of its categories, all served by one pass through the encoder. */
export class Tagger implements Disposable {
  readonly parameters = new ParameterSet();
  readonly fusion?: Fusion;
  private readonly encoder: Encoder;
  private readonly adapters: Adapter[];
  private readonly heads: Head[];

  constructor(
    readonly spec: TaggerSpec,
    readonly architecture: Architecture,
    weights: TaggerWeights,
  ) {
    const { parameters } = this;
    this.encoder =
      weights.encoder instanceof Encoder
        ? weights.encoder
        : new Encoder(parameters.from(weights.encoder, 'trainable'), architecture);
    this.adapters = spec.adapters.map((adapter) => {
      const declare = parameters.from(weights.adapter(adapter.name), spec.fusion ? 'frozen' : 'trainable');
      return new Adapter(declare, adapter, architecture);
    });
    if (spec.fusion) {
      this.fusion = new Fusion(parameters.from(weights.fusion, 'trainable'), spec.fusion, this.adapters, architecture);
    }
    this.heads = spec.categories.map((category) => {
      const declare = parameters.from(weights.head(category), 'trainable');
      return new Head(declare, this.headLayout(category), architecture, category.labels.length);
    });
  }

  headLayout({ name }: Category): HeadLayout {
    return this.spec.adapters.length > 0 ? adapterHead(slugOf(name), this.architecture) : stockHead(this.architecture);
  }

  /** For each category, [texts, labels]. */
  logits(texts: Tokens[], dropout: Dropout): Tensor[] {
    const seam = this.fusion?.seam(dropout) ?? this.adapters.at(0)?.seam;
    const states = this.encoder.encode(idsOf(texts), { dropout, seam, positions: texts.map(() => [0]) });
    return this.heads.map((head) => head.apply(states, dropout));
  }

  /** The mean over categories of binary cross-entropy, plus a fusion's penalty. */
  loss(examples: Example[], dropout: Dropout): Tensor {
    const losses = this.logits(examples, dropout).map((logits, category) => {
      const targets = examples.flatMap((example) => example.targets[category]);
      return binaryCrossEntropy(logits, tensorOf(targets, logits.shape));
    });
    const mean = scale(
      losses.reduce((total, loss) => add(total, loss)),
      1 / losses.length,
    );
    return this.fusion ? add(mean, this.fusion.penalty()) : mean;
  }

  /** Indexed by text, category and label. */
  probabilities(texts: Tokens[], watch?: Watch): Promise<number[][][]> {
    const infer = async (batch: Tokens[]): Promise<number[][][]> => {
      const logits = (await readAll(() => this.logits(batch, noDropout))).map((values) => rowsOf(values, batch.length));
      return batch.map((_, text) => logits.map((rows) => Array.from(rows[text], sigmoid)));
    };
    return inferInBatches(texts, infer, watch);
  }

  /** The fusion's attention, as a mean over every token of the texts. Indexed by module and adapter. */
  async meanAttention(fusion: Fusion, texts: Tokens[], watch?: Watch): Promise<number[][]> {
    const totals = [...fusion.modules].map(() => this.adapters.map(() => 0));
    const tokenCount = idsOf(texts).flat().length;
    const accumulate = async (batch: Tokens[]): Promise<Tokens[]> => {
      const attentions = await readAll(() => {
        const observed: Tensor[] = [];
        const seam = fusion.seam(noDropout, (attention) => observed.push(retain(attention)));
        this.encoder.encode(idsOf(batch), { dropout: noDropout, seam });
        return observed;
      });
      for (const [module, values] of attentions.entries()) {
        for (const [index, value] of values.entries())
          totals[module][index % this.adapters.length] += value / tokenCount;
      }
      return batch;
    };
    await inferInBatches(texts, accumulate, watch);
    return totals;
  }

  [Symbol.dispose](): void {
    this.parameters[Symbol.dispose]();
  }
}

function idsOf(texts: Tokens[]): number[][] {
  return texts.map((text) => text.ids);
}

/** In float64, where confident logits still give different probabilities. */
function sigmoid(logit: number): number {
  if (Number.isNaN(logit))
    throw new ExplainedError('The model gives scores that are not numbers: its weights have diverged.');
  return 1 / (1 + Math.exp(-logit));
}
