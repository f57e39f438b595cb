// The parts of the original transformer, which several families share: learned positions, and a norm after each sublayer.
import { gelu, tanh } from '../../engine/activations.ts';
import { Dense, LayerNorm } from '../../engine/layers.ts';
import { add, gatherRows, sliceRows } from '../../engine/ops.ts';
import { type Declare, normal } from '../../engine/parameters.ts';
import { scope, type Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { attend } from './attention.ts';
import type { Layer, Pass, TextHead, Trunk } from './family.ts';

/** For each tier, what is added to the attention scores in place of its mask. */
export type Biases = Tensor[] | undefined;

/** LayerNorm(word + token type + position). Every token has the first type, where there are any. */
export function buildLearnedPositions(
  declare: Declare,
  path: string,
  config: Architecture,
  { firstPosition = 0, tokenTypes = 0 } = {},
): Trunk<Biases> {
  const { hidden_size: width, initializer_range: deviation } = config;
  const declareTable = (name: string, rows: number) =>
    declare(`${path}.${name}_embeddings.weight`, [rows, width], normal(deviation));
  const positionTable = declareTable('position', config.max_position_embeddings);
  const typeTable = tokenTypes > 0 ? declareTable('token_type', tokenTypes) : undefined;
  const norm = new LayerNorm(declare, `${path}.LayerNorm`, width, config.layer_norm_eps);
  return {
    embed(words, positions, dropout) {
      const typed = typeTable ? add(words, sliceRows(typeTable.value, 0, 1)) : words;
      const placed = add(typed, gatherRows(sliceRows(positionTable.value, firstPosition), positions));
      return dropout(norm.apply(placed), config.hidden_dropout_prob);
    },
    share: () => undefined,
  };
}

/** The names of a layer's parts, below its path. */
export interface LayerNames {
  /** Query, key and value. */
  projections: string[];
  attention: SublayerNames;
  intermediate: string;
  feedForward: SublayerNames;
}

interface SublayerNames {
  dense: string;
  norm: string;
  site: string;
}

/** `contextDropout` is the rate after the attention's output layer. */
export function buildPostNormLayer(
  declare: Declare,
  path: string,
  config: Architecture,
  names: LayerNames,
  contextDropout = config.hidden_dropout_prob,
): Layer<Biases> {
  const { hidden_size: width, intermediate_size: inner, initializer_range: deviation } = config;
  const buildDense = (own: string[], inputs: number, outputs: number): Dense => {
    const paths = own.map((name) => `${path}.${name}`);
    return new Dense(declare, paths, inputs, outputs, { deviation, mixed: true });
  };
  /** LayerNorm(dropout(dense(hidden)) + input), which ends both sublayers. */
  function buildOutput(own: SublayerNames, inputs: number, dropoutRate: number) {
    const dense = buildDense([own.dense], inputs, width);
    const norm = new LayerNorm(declare, `${path}.${own.norm}`, width, config.layer_norm_eps);
    return (hidden: Tensor, input: Tensor, { dropout, hook }: Pass): Tensor => {
      const output = dropout(dense.apply(hidden), dropoutRate);
      const sum = add(output, input);
      return norm.apply(hook?.({ path: `${path}.${own.site}`, output, sum, norm }) ?? sum);
    };
  }

  const projections = buildDense(names.projections, width, width);
  const attentionOutput = buildOutput(names.attention, width, contextDropout);
  const intermediate = buildDense([names.intermediate], width, inner);
  const output = buildOutput(names.feedForward, inner, config.hidden_dropout_prob);
  const settings = { heads: config.num_attention_heads, dropoutRate: config.attention_probs_dropout_prob };
  return {
    attend: (x, tiers, biases, dropout) => attend(projections.apply(x), tiers, dropout, { ...settings, biases }),
    finish(x, context, pass) {
      const attended = scope(() => attentionOutput(context, x, pass));
      const expanded = scope(() => gelu(intermediate.apply(attended)));
      return output(expanded, attended, pass);
    },
  };
}

/** Two-layer heads differ only in these. */
export interface HeadLayout {
  hidden: string;
  output: string;
  inputDropout: number;
  hiddenDropout: number;
  /** By default, tanh. */
  activate?(x: Tensor): Tensor;
}

/** dropout(activate(dense(dropout(the first token's state)))) */
export function buildFirstTokenHead(declare: Declare, config: Architecture, layout: HeadLayout): TextHead {
  const { hidden_size: width, initializer_range: deviation } = config;
  const { output, inputDropout, hiddenDropout, activate = tanh } = layout;
  const hidden = new Dense(declare, layout.hidden, width, width, { deviation });
  return {
    pooling: 'first',
    paths: [layout.hidden],
    output,
    apply: (pooled, dropout) => dropout(activate(hidden.apply(dropout(pooled, inputDropout))), hiddenDropout),
  };
}
