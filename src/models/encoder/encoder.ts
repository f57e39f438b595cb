// BERT and RoBERTa. Hidden states are [tokens, width]: the sequences of a batch lie end to end, without padding.
import { range } from '../../collections.ts';
import { gelu } from '../../engine/activations.ts';
import { AttentionTiers } from '../../engine/attention-tiers.ts';
import type { Dropout } from '../../engine/dropout.ts';
import type { Table } from '../../engine/embedding-tables.ts';
import { Dense, LayerNorm } from '../../engine/layers.ts';
import { add, gatherRows, matMul } from '../../engine/ops.ts';
import { type Declare, normal } from '../../engine/parameters.ts';
import { scope, type Tensor, tensorOf } from '../../engine/tensors.ts';
import { type Architecture, familyOf, firstPosition } from '../../formats/architecture.ts';
import { SelfAttention } from './attention.ts';

/** The most positions of a sequence that count as few. A tagger reads one, and RAPS two of a sentence. */
const FEW_POSITIONS = 2;

export interface Sublayer {
  /** Such as `bert.encoder.layer.3.attention.output`. */
  path: string;
  /** The dense output, after dropout. */
  output: Tensor;
  /** The output plus the sublayer's input. */
  sum: Tensor;
  norm: LayerNorm;
}

/** Gives what goes into a sublayer's LayerNorm in place of `sum`. Adapters plug in here. */
export type Seam = (sublayer: Sublayer) => Tensor;

export interface Pass {
  dropout: Dropout;
  seam?: Seam;
  /** For each sequence, the positions whose states are wanted; by default, all. The last layer skips the rest. */
  positions?: number[][];
}

export interface EncoderOptions {
  /** Declares the embeddings and this many of the lowest layers, though never the last. */
  frozen?: { declare: Declare; layers: number };
  /** The last layer is copied under each of these paths. */
  branches?: string[];
}

export class Encoder {
  private readonly embeddings: Embeddings;
  private readonly layers: Layer[];
  private readonly lastLayers: Layer[];

  constructor(
    declare: Declare,
    readonly architecture: Architecture,
    { frozen = { declare, layers: 0 }, branches }: EncoderOptions = {},
  ) {
    const paths = layerPaths(architecture);
    const last = paths.pop() as string;
    this.embeddings = new Embeddings(frozen.declare, `${familyOf(architecture)}.embeddings`, architecture);
    this.layers = paths.map(
      (path, index) => new Layer(index < frozen.layers ? frozen.declare : declare, path, architecture),
    );
    const lastPaths = branches?.map((branch) => `${branch}.${last}`) ?? [last];
    this.lastLayers = lastPaths.map((path) => new Layer(declare, path, architecture));
  }

  /** The last hidden states of sequences of token ids: [wanted positions, width]. */
  encode(sequences: number[][], pass: Pass): Tensor {
    return this.encodeBranches(sequences, pass)[0];
  }

  /** As `encode`, for each copy of the last layer. */
  encodeBranches(sequences: number[][], pass: Pass): Tensor[] {
    return scope(() => {
      const lengths = sequences.map((ids) => ids.length);
      const tiers = new AttentionTiers(lengths, this.architecture.num_attention_heads);
      let hidden = scope(() => this.embeddings.apply(sequences, pass.dropout));
      for (const layer of this.layers) {
        const input = hidden;
        hidden = scope(() => layer.apply(input, tiers, pass));
        input.dispose();
      }
      const wanted = pass.positions && {
        rows: packedRows(lengths, pass.positions),
        areFew: pass.positions.every(({ length }) => length <= FEW_POSITIONS),
      };
      return this.lastLayers.map((layer) => scope(() => layer.apply(hidden, tiers, pass, wanted)));
    });
  }
}

export function layerPaths(architecture: Architecture): string[] {
  return range(architecture.num_hidden_layers).map((index) => `${familyOf(architecture)}.encoder.layer.${index}`);
}

/** The mean of each run of consecutive states: [runs, width]. */
export function meansOfRuns(states: Tensor, lengths: number[]): Tensor {
  const [rowCount] = states.shape;
  const weights = new Float32Array(lengths.length * rowCount);
  let start = 0;
  lengths.forEach((length, run) => {
    weights.fill(1 / length, run * rowCount + start, run * rowCount + start + length);
    start += length;
  });
  return matMul(tensorOf(weights, [lengths.length, rowCount]), states);
}

/** Where each sequence's positions lie among the states of all. */
export function packedRows(lengths: number[], positions: number[][]): number[] {
  let end = 0;
  return lengths.flatMap((length, sequence) => {
    end += length;
    return positions[sequence].map((position) => end - length + position);
  });
}

class Embeddings {
  private readonly words: Table;
  private readonly positions: Table;
  private readonly types: Table;
  private readonly norm: LayerNorm;

  constructor(
    declare: Declare,
    path: string,
    private readonly architecture: Architecture,
  ) {
    const { hidden_size: width, initializer_range: deviation } = architecture;
    const table = (name: string, rows: number): Table =>
      declare.table(`${path}.${name}_embeddings.weight`, [rows, width], normal(deviation));
    this.words = table('word', architecture.vocab_size);
    this.positions = table('position', architecture.max_position_embeddings);
    this.types = table('token_type', architecture.type_vocab_size);
    this.norm = new LayerNorm(declare, `${path}.LayerNorm`, width, architecture.layer_norm_eps);
  }

  apply(sequences: number[][], dropout: Dropout): Tensor {
    const first = firstPosition(this.architecture);
    const positionIds = sequences.flatMap((ids) => ids.map((_, position) => first + position));
    const words = this.words(sequences.flat());
    const positions = this.positions(positionIds);
    const type = this.types([0]);
    return dropout(this.norm.apply(add(add(words, type), positions)), this.architecture.hidden_dropout_prob);
  }
}

/** The tokens whose states are read. */
interface Wanted {
  rows: number[];
  areFew: boolean;
}

class Layer {
  private readonly attention: SelfAttention;
  private readonly attentionOutput: SublayerOutput;
  private readonly intermediate: Dense;
  private readonly output: SublayerOutput;

  constructor(declare: Declare, path: string, architecture: Architecture) {
    const { hidden_size: width, intermediate_size: inner, initializer_range: deviation } = architecture;
    this.attention = new SelfAttention(declare, `${path}.attention.self`, architecture);
    this.attentionOutput = new SublayerOutput(declare, `${path}.attention.output`, width, architecture);
    this.intermediate = new Dense(declare, `${path}.intermediate.dense`, width, inner, deviation);
    this.output = new SublayerOutput(declare, `${path}.output`, inner, architecture);
  }

  /** With `wanted`, only those tokens go on past attention. */
  apply(x: Tensor, tiers: AttentionTiers, pass: Pass, wanted?: Wanted): Tensor {
    const wantedOf = (tokens: Tensor): Tensor => (wanted ? gatherRows(tokens, wanted.rows) : tokens);
    const context = scope(() =>
      wanted?.areFew
        ? this.attention.ofFewTokens(x, wanted.rows, tiers.lengths, pass.dropout)
        : wantedOf(this.attention.ofEveryToken(x, tiers, pass.dropout)),
    );
    const attended = scope(() => this.attentionOutput.apply(context, wantedOf(x), pass));
    const expanded = scope(() => gelu(this.intermediate.apply(attended)));
    return this.output.apply(expanded, attended, pass);
  }
}

/** LayerNorm(dropout(dense(h)) + input), which ends both the attention and the feed-forward block. */
class SublayerOutput {
  private readonly dense: Dense;
  private readonly norm: LayerNorm;

  constructor(
    declare: Declare,
    private readonly path: string,
    inputs: number,
    private readonly architecture: Architecture,
  ) {
    const { hidden_size: width, initializer_range: deviation, layer_norm_eps: epsilon } = architecture;
    this.dense = new Dense(declare, `${path}.dense`, inputs, width, deviation);
    this.norm = new LayerNorm(declare, `${path}.LayerNorm`, width, epsilon);
  }

  apply(hidden: Tensor, input: Tensor, { dropout, seam }: Pass): Tensor {
    const output = dropout(this.dense.apply(hidden), this.architecture.hidden_dropout_prob);
    const sum = add(output, input);
    return this.norm.apply(seam?.({ path: this.path, output, sum, norm: this.norm }) ?? sum);
  }
}
