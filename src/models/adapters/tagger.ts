import { rowsOf } from '../../collections.ts';
import { type Dropout, noDropout } from '../../engine/dropout.ts';
import { binaryCrossEntropy } from '../../engine/losses.ts';
import { add, scale } from '../../engine/ops.ts';
import { type Declare, ParameterSet, type WeightSource } from '../../engine/parameters.ts';
import { readAll, retain, type Tensor, tensorOf } from '../../engine/tensors.ts';
import { ExplainedError } from '../../errors.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { inferInBatches, type Watch } from '../encoder/batches.ts';
import { Encoder } from '../encoder/encoder.ts';
import { Adapter, type AdapterSpec } from './adapter.ts';
import { type Category, slugOf } from './categories.ts';
import { emphasisedLoss } from './emphasis.ts';
import { Fusion } from './fusion.ts';
import { adapterHead, branchEnd, type Head, linearHead, stockHead, twoLayerHead } from './head.ts';
import { labelAttentionHead } from './label-attention.ts';
import { ScaLearn } from './scalearn.ts';

/** Without adapters, the encoder is fine-tuned. One adapter is trained itself. Under a fusion, they are frozen. */
export interface TaggerSpec {
  categories: Category[];
  adapters: AdapterSpec[];
  /** The fusion's name in parameter keys. */
  fusion?: string;
  /** The fusion scales the adapters' outputs, instead of attending to them. */
  scalearn?: boolean;
  /** With this, a fine-tuned encoder keeps its pretrained embeddings, and this many of its lowest layers. */
  frozen_layers?: number;
  /** Groups of categories. Each has its own copy of the last layer. */
  branches?: string[][];
  /** The heads read every token, instead of the first. */
  label_attention?: boolean;
}

export interface TaggerWeights {
  /** A frozen encoder, which taggers share; or the weights of one to fine-tune. */
  encoder: Encoder | WeightSource;
  /** For `frozen_layers`. */
  pretrained?: WeightSource;
  adapter(name: string): WeightSource;
  head(category: Category): WeightSource;
  /** For what lies between the encoder and the heads: a fusion, or the ends of branches. */
  fusion: WeightSource;
}

/** Whether some of the model is the pretrained encoder's, which a saved model names instead of copying. */
export function hasFrozenEncoder({ adapters, frozen_layers }: TaggerSpec): boolean {
  return adapters.length > 0 || frozen_layers !== undefined;
}

/** A branch goes by its first category. */
export function branchPath([first]: string[]): string {
  return `branches.${slugOf(first)}`;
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
  readonly fusion?: Fusion | ScaLearn;
  /** By category. */
  readonly heads: Head[];
  private readonly frozenParameters = new ParameterSet();
  private readonly encoder: Encoder;
  private readonly adapters: Adapter[];
  private readonly branchEnds: ReturnType<typeof branchEnd>[];

  constructor(
    readonly spec: TaggerSpec,
    readonly architecture: Architecture,
    weights: TaggerWeights,
  ) {
    const { parameters } = this;
    this.encoder =
      weights.encoder instanceof Encoder ? weights.encoder : this.encoderToTune(weights.encoder, weights.pretrained);
    this.adapters = spec.adapters.map((adapter) => {
      const declare = parameters.from(weights.adapter(adapter.name), spec.fusion ? 'frozen' : 'trainable');
      return new Adapter(declare, adapter, architecture);
    });
    const between = parameters.from(weights.fusion, 'trainable');
    if (spec.fusion)
      this.fusion = new (spec.scalearn ? ScaLearn : Fusion)(between, spec.fusion, this.adapters, architecture);
    this.branchEnds = (spec.branches ?? []).map((group) =>
      branchEnd(between, branchPath(group), architecture.hidden_size),
    );
    this.heads = spec.categories.map((category) =>
      this.headOf(category, parameters.from(weights.head(category), 'trainable')),
    );
  }

  private encoderToTune(weights: WeightSource, pretrained = weights): Encoder {
    const { frozen_layers: layers, branches } = this.spec;
    return new Encoder(this.parameters.from(weights, 'trainable'), this.architecture, {
      frozen: layers === undefined ? undefined : { layers, declare: this.frozenParameters.from(pretrained, 'frozen') },
      branches: branches?.map(branchPath),
    });
  }

  private headOf({ name, labels }: Category, declare: Declare): Head {
    const { spec, architecture } = this;
    if (spec.label_attention) return labelAttentionHead(declare, slugOf(name), architecture, labels.length);
    if (spec.branches) return linearHead(declare, slugOf(name), architecture, labels.length);
    const layout = spec.adapters.length > 0 ? adapterHead(slugOf(name), architecture) : stockHead(architecture);
    return twoLayerHead(declare, layout, architecture, labels.length);
  }

  /** For each category, [texts, labels]. */
  logits(texts: Tokens[], dropout: Dropout): Tensor[] {
    const { categories, branches, label_attention } = this.spec;
    const seam = this.fusion?.seam(dropout) ?? this.adapters.at(0)?.seam;
    const positions = label_attention ? undefined : texts.map(() => [0]);
    const states = this.encoder
      .encodeBranches(idsOf(texts), { dropout, seam, positions })
      .map((own, branch) => this.branchEnds.at(branch)?.(own, dropout) ?? own);
    const lengths = (positions ?? idsOf(texts)).map(({ length }) => length);
    return this.heads.map((head, index) => {
      const branch = branches?.findIndex((group) => group.includes(categories[index].name)) ?? 0;
      return head.apply(states[branch], dropout, lengths);
    });
  }

  /** The mean over categories of binary cross-entropy, plus a fusion's penalty. `emphasis` is by category and label. */
  loss(examples: Example[], dropout: Dropout, emphasis?: number[][]): Tensor {
    const losses = this.logits(examples, dropout).map((logits, category) => {
      const targets = examples.flatMap((example) => example.targets[category]);
      return emphasis
        ? emphasisedLoss(logits, targets, emphasis[category])
        : binaryCrossEntropy(logits, tensorOf(targets, logits.shape));
    });
    const mean = scale(
      losses.reduce((total, loss) => add(total, loss)),
      1 / losses.length,
    );
    return this.fusion instanceof Fusion ? add(mean, this.fusion.penalty()) : mean;
  }

  /** Indexed by text, category and label. */
  probabilities(texts: Tokens[], watch?: Watch): Promise<number[][][]> {
    const infer = async (batch: Tokens[]): Promise<number[][][]> => {
      const logits = (await readAll(() => this.logits(batch, noDropout))).map((values) => rowsOf(values, batch.length));
      return batch.map((_, text) => logits.map((rows) => Array.from(rows[text], sigmoid)));
    };
    return inferInBatches(texts, infer, watch);
  }

  /** As `probabilities`, for texts that are lists of passages: each label's highest in any of them, or 0 in none. */
  async highestProbabilities(texts: Tokens[][], watch?: Watch): Promise<number[][][]> {
    const byPassage = await this.probabilities(texts.flat(), watch);
    let end = 0;
    return texts.map(({ length }) => {
      end += length;
      const own = byPassage.slice(end - length, end);
      return this.spec.categories.map(({ labels }, category) =>
        labels.map((_, label) => own.reduce((most, passage) => Math.max(most, passage[category][label]), 0)),
      );
    });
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
    this.frozenParameters[Symbol.dispose]();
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
