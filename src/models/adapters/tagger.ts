import { range, rowsOf } from '../../collections.ts';
import { type Dropout, noDropout } from '../../engine/dropout.ts';
import { binaryCrossEntropy } from '../../engine/losses.ts';
import { add } from '../../engine/ops.ts';
import { type Declare, type Parameter, ParameterSet, type WeightSource } from '../../engine/parameters.ts';
import { inference, type OnDevice } from '../../engine/program.ts';
import type { Tensor } from '../../engine/tensor.ts';
import { ExplainedError } from '../../errors.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { inferInBatches, type Watch } from '../encoder/batches.ts';
import { Encoder, type EncoderBatch } from '../encoder/encoder.ts';
import type { Sequence, Sizes } from '../encoder/packing.ts';
import type { Objective } from '../objective.ts';
import { Adapter, type AdapterSpec } from './adapter.ts';
import { type Category, slugOf } from './categories.ts';
import { Fusion } from './fusion.ts';
import { adapterHead, branchEnd, type Head, linearHead, stockHead, type TokenGrid } from './head.ts';
import { collateTokenGrid, labelAttentionHead, probeHead } from './label-attention.ts';
import { sigmoid } from './logistic-regression.ts';
import { type ModelName, RECIPES, type Recipe } from './recipes.ts';
import { ScaLearn } from './scalearn.ts';
import { collateTargets, type Targets } from './targets.ts';

export interface TaggerSpec {
  /** Its row in the table of recipes. */
  model: ModelName;
  categories: Category[];
  adapters: AdapterSpec[];
  /** The fusion's name in parameter keys. */
  fusion?: string;
  /** Groups of categories. Each has its own copy of the last layer. */
  branches?: string[][];
}

export interface TaggerWeights {
  /** A frozen encoder, which taggers share; or the weights of one to fine-tune. */
  encoder: Encoder | WeightSource;
  /** For the part of a fine-tuned encoder that stays frozen. */
  pretrained?: WeightSource;
  adapter(name: string): WeightSource;
  head(category: Category): WeightSource;
  /** For what lies between the encoder and the heads: a fusion, or the ends of branches. */
  fusion: WeightSource;
}

/** Whether some of the model is the pretrained encoder's, which a saved model names instead of copying. */
export function hasFrozenEncoder({ model }: TaggerSpec): boolean {
  return RECIPES[model].encoder !== 'tuned';
}

/** A branch is named after its first category. */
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

export interface TextBatch {
  tokens: EncoderBatch;
  /** For heads that read every token. */
  grid?: TokenGrid;
}

export interface ExampleBatch extends TextBatch {
  /** By category. */
  targets: Targets[];
}

/** A multi-label classifier with a head for each of its categories, all served by one pass through the encoder. */
export class Tagger implements Disposable {
  readonly spec: TaggerSpec;
  readonly recipe: Recipe;
  readonly architecture: Architecture;
  /** What a checkpoint holds. */
  readonly parameters = new ParameterSet();
  /** Those, and the frozen part of the encoder. */
  readonly weights: Parameter[];
  readonly encoder: Encoder;
  readonly fusion?: Fusion | ScaLearn;
  /** By category. */
  readonly heads: Head[];
  private readonly frozenParameters = new ParameterSet();
  private readonly adapters: Adapter[];
  private readonly branchEnds: ReturnType<typeof branchEnd>[];
  private readonly infer: (batch: TextBatch) => Promise<Float32Array[]>;

  constructor(spec: TaggerSpec, architecture: Architecture, weights: TaggerWeights) {
    const { parameters } = this;
    const recipe = RECIPES[spec.model];
    [this.spec, this.recipe, this.architecture] = [spec, recipe, architecture];
    this.encoder =
      weights.encoder instanceof Encoder ? weights.encoder : this.buildEncoder(weights.encoder, weights.pretrained);
    this.adapters = spec.adapters.map((adapter) => {
      const use = recipe.adapters === 'trained' ? 'trainable' : 'frozen';
      return new Adapter(parameters.from(weights.adapter(adapter.name), use), adapter, architecture);
    });
    const between = parameters.from(weights.fusion, 'trainable');
    if (recipe.adapters === 'fusion' || recipe.adapters === 'scalearn') {
      const Combination = { fusion: Fusion, scalearn: ScaLearn }[recipe.adapters];
      this.fusion = new Combination(between, spec.fusion as string, this.adapters, architecture);
    }
    this.branchEnds = (spec.branches ?? []).map((group) =>
      branchEnd(between, branchPath(group), architecture.hidden_size),
    );
    this.heads = spec.categories.map((category) =>
      this.buildHead(category, parameters.from(weights.head(category), 'trainable')),
    );
    this.weights = [...new Set([...this.encoder.weights, ...parameters.all])];
    this.infer = inference<TextBatch>('the tagger', this.weights, (batch) => this.logits(batch, noDropout));
  }

  private buildEncoder(weights: WeightSource, pretrained = weights): Encoder {
    const { encoder } = this.recipe;
    const frozen =
      typeof encoder === 'object'
        ? { layers: encoder.frozenLayers, declare: this.frozenParameters.from(pretrained, 'frozen') }
        : undefined;
    const branches = this.spec.branches?.map(branchPath);
    return new Encoder(this.parameters.from(weights, 'trainable'), this.architecture, { frozen, branches });
  }

  private buildHead({ name, labels: { length } }: Category, declare: Declare): Head {
    const { architecture } = this;
    const builders: Record<Recipe['head'], () => Head> = {
      stock: () => stockHead(declare, architecture, length),
      adapter: () => adapterHead(declare, slugOf(name), architecture, length),
      branch: () => linearHead(declare, slugOf(name), architecture, length),
      'label-attention': () => labelAttentionHead(declare, slugOf(name), architecture, length),
      probe: () => probeHead(declare, slugOf(name), architecture, length),
    };
    return builders[this.recipe.head]();
  }

  get readsEveryToken(): boolean {
    return this.heads.some((head) => head.readsEveryToken);
  }

  private toSequence({ ids }: Tokens): Sequence {
    return this.readsEveryToken ? { ids } : { ids, positions: [0] };
  }

  collate(texts: Tokens[], sizes?: Sizes): TextBatch {
    const sequences = texts.map((text) => this.toSequence(text));
    const { batch, layout } = this.encoder.collate(sequences, sizes && { ...sizes, rows: sizes.texts });
    return { tokens: batch, grid: this.readsEveryToken ? collateTokenGrid(texts, layout, sizes) : undefined };
  }

  /** For each category, [texts, the outputs of its head]. */
  logits({ tokens, grid }: OnDevice<TextBatch>, dropout: Dropout): Tensor[] {
    const { categories, branches } = this.spec;
    const hook = this.fusion?.hook(dropout) ?? this.adapters.at(0)?.hook;
    const states = this.encoder
      .encodeBranches(tokens, { dropout, hook })
      .map((own, branch) => this.branchEnds.at(branch)?.(own, dropout) ?? own);
    return this.heads.map((head, index) => {
      const branch = branches?.findIndex((group) => group.includes(categories[index].name)) ?? 0;
      return head.apply(states[branch], dropout, grid);
    });
  }

  /** The mean over categories of binary cross-entropy, plus a fusion's penalty. `positiveWeights` is by category and label. */
  objective(positiveWeights?: number[][]): Objective<Example, ExampleBatch> {
    return {
      weights: this.weights,
      sequences: (examples) => examples.map((example) => this.toSequence(example)),
      collate: (examples, sizes) => ({
        ...this.collate(examples, sizes),
        targets: this.heads.map(({ outputs }, category) => {
          const rows = examples.map(({ targets }) => targets[category]);
          const shape: [number, number] = [sizes?.texts ?? rows.length, outputs];
          return collateTargets(rows, shape, 1 / this.heads.length, positiveWeights?.[category]);
        }),
      }),
      loss: (batch, dropout) => {
        const losses = this.logits(batch, dropout).map((logits, category) => {
          const { truth, weights, shifts } = batch.targets[category];
          return binaryCrossEntropy(shifts ? add(logits, shifts) : logits, truth, weights);
        });
        if (this.fusion instanceof Fusion) losses.push(this.fusion.penalty());
        return losses.reduce((total, loss) => add(total, loss));
      },
    };
  }

  /** Indexed by text, category and label. */
  probabilities(texts: Tokens[], watch?: Watch): Promise<number[][][]> {
    const infer = async (batch: Tokens[], sizes?: Sizes): Promise<number[][][]> => {
      const results = await this.infer(this.collate(batch, sizes));
      const logits = results.map((values) => rowsOf(values, sizes?.texts ?? batch.length));
      return range(batch.length).map((text) =>
        this.spec.categories.map(({ labels }, category) =>
          labels.map((_, label) => toProbability(logits[category][text][label])),
        ),
      );
    };
    return inferInBatches(texts, (text) => this.toSequence(text), infer, watch);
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

  [Symbol.dispose](): void {
    this.parameters[Symbol.dispose]();
    this.frozenParameters[Symbol.dispose]();
  }
}

/** In float64, where confident logits still give different probabilities. */
function toProbability(logit: number): number {
  if (Number.isNaN(logit)) {
    throw new ExplainedError('The model gives scores that are not numbers: its weights have diverged.');
  }
  return sigmoid(logit);
}
