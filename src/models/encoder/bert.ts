// The parts of BERT and RoBERTa, under the names that transformers gives their weights.
import { range } from '../../collections.ts';
import { gelu } from '../../engine/activations.ts';
import type { Dropout } from '../../engine/dropout.ts';
import type { Table } from '../../engine/embedding-tables.ts';
import { Dense, LayerNorm } from '../../engine/layers.ts';
import { add, gatherRows } from '../../engine/ops.ts';
import { type Declare, normal } from '../../engine/parameters.ts';
import { type HostArray, scope, type Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { type Lanes, SelfAttention } from './attention.ts';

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
export type Hook = (sublayer: Sublayer) => Tensor;

export interface Pass {
  dropout: Dropout;
  hook?: Hook;
}

export function layerPaths(architecture: Architecture): string[] {
  return range(architecture.num_hidden_layers).map(
    (index) => `${parameterPrefix(architecture)}.encoder.layer.${index}`,
  );
}

export class Embeddings {
  /** Words, the one token type that is used, and positions. */
  private readonly tables: Table[];
  private readonly norm: LayerNorm;
  private readonly architecture: Architecture;

  constructor(declare: Declare, architecture: Architecture) {
    const { hidden_size: width, initializer_range: deviation } = architecture;
    const path = `${parameterPrefix(architecture)}.embeddings`;
    const table = (name: string, rows: number): Table =>
      declare.table(`${path}.${name}_embeddings.weight`, [rows, width], normal(deviation));
    const words = table('word', architecture.vocab_size);
    const positions = table('position', architecture.max_position_embeddings);
    this.tables = [words, table('token_type', architecture.type_vocab_size), positions];
    this.norm = new LayerNorm(declare, `${path}.LayerNorm`, width, architecture.layer_norm_eps);
    this.architecture = architecture;
  }

  collate(ids: Int32Array, positions: Int32Array): HostArray[][] {
    const first = firstPosition(this.architecture);
    const rows = [ids, Int32Array.of(0), positions.map((position) => first + position)];
    return this.tables.map((table, index) => table.collate(rows[index]));
  }

  apply(lookups: Tensor[][], dropout: Dropout): Tensor {
    const [words, type, positions] = this.tables.map((table, index) => table.lookUp(lookups[index]));
    return dropout(this.norm.apply(add(add(words, type), positions)), this.architecture.hidden_dropout_prob);
  }
}

export class Layer {
  private readonly attention: SelfAttention;
  private readonly attentionOutput: SublayerOutput;
  private readonly intermediate: Dense;
  private readonly output: SublayerOutput;

  constructor(declare: Declare, path: string, architecture: Architecture) {
    const { hidden_size: width, intermediate_size: inner, initializer_range: deviation } = architecture;
    const dense = (paths: string | string[], inputs: number, outputs: number): Dense =>
      new Dense(declare, paths, inputs, outputs, { deviation, mixed: true });
    const sublayerOutput = (own: string, inputs: number): SublayerOutput =>
      residualBlock(
        own,
        dense(`${own}.dense`, inputs, width),
        new LayerNorm(declare, `${own}.LayerNorm`, width, architecture.layer_norm_eps),
        architecture.hidden_dropout_prob,
      );
    const projections = ['query', 'key', 'value'].map((name) => `${path}.attention.self.${name}`);
    this.attention = new SelfAttention(
      dense(projections, width, width),
      architecture.num_attention_heads,
      architecture.attention_probs_dropout_prob,
    );
    this.attentionOutput = sublayerOutput(`${path}.attention.output`, width);
    this.intermediate = dense(`${path}.intermediate.dense`, width, inner);
    this.output = sublayerOutput(`${path}.output`, inner);
  }

  /** With `rows`, only those tokens go on past attention. */
  apply(x: Tensor, tiers: Lanes[], pass: Pass, rows?: Tensor): Tensor {
    const wanted = (tokens: Tensor): Tensor => (rows ? gatherRows(tokens, rows) : tokens);
    const context = scope(() => wanted(this.attention.apply(x, tiers, pass.dropout)));
    const attended = scope(() => this.attentionOutput(context, wanted(x), pass));
    const expanded = scope(() => gelu(this.intermediate.apply(attended)));
    return this.output(expanded, attended, pass);
  }
}

type SublayerOutput = (hidden: Tensor, input: Tensor, pass: Pass) => Tensor;

/** LayerNorm(dropout(dense(hidden)) + input), which ends both the attention and the feed-forward block. */
function residualBlock(path: string, dense: Dense, norm: LayerNorm, dropoutRate: number): SublayerOutput {
  return (hidden, input, { dropout, hook }) => {
    const output = dropout(dense.apply(hidden), dropoutRate);
    const sum = add(output, input);
    return norm.apply(hook?.({ path, output, sum, norm }) ?? sum);
  };
}

/** The first part of every parameter's name. */
export function parameterPrefix(architecture: Architecture): 'bert' | 'roberta' {
  return architecture.model_type === 'bert' ? 'bert' : 'roberta';
}

/** RoBERTa counts positions from one past its padding id. */
export function firstPosition(architecture: Architecture): number {
  return parameterPrefix(architecture) === 'bert' ? 0 : (architecture.pad_token_id ?? 1) + 1;
}
