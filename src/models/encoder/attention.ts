// Multi-head self-attention: softmax(Q Kᵀ / √size) V, for each head.
import { attentionWeights } from '../../engine/activations.ts';
import type { AttentionTiers } from '../../engine/attention-tiers.ts';
import type { Dropout } from '../../engine/dropout.ts';
import { FewQueryLayout } from '../../engine/few-query-layout.ts';
import { Dense, linear } from '../../engine/layers.ts';
import { add, gatherRows, matMul, multiply, reshape, split, sumLast, swapAxes } from '../../engine/ops.ts';
import type { Declare } from '../../engine/parameters.ts';
import type { Tensor } from '../../engine/tensors.ts';
import type { Architecture } from '../../formats/architecture.ts';

export class SelfAttention {
  private readonly projections: Dense;

  constructor(
    declare: Declare,
    path: string,
    private readonly architecture: Architecture,
  ) {
    const { hidden_size: width, initializer_range: deviation } = architecture;
    const paths = ['query', 'key', 'value'].map((name) => `${path}.${name}`);
    this.projections = new Dense(declare, paths, width, width, deviation);
  }

  /** [tokens, width] */
  ofEveryToken(x: Tensor, tiers: AttentionTiers, dropout: Dropout): Tensor {
    return tiers.map(this.projections.apply(x), (projections, layout) => {
      const [queries, keys, values] = layout.splitHeads(projections); // [heads, lanes, length, size]
      const weights = this.weightsOf(queries, keys, layout.mask, dropout);
      return layout.mergeHeads(matMul(weights, values));
    });
  }

  /**
   * [rows, width], quickly where each sequence has few of `rows`. This forms no keys or values, because
   *
   *     q·(W_K xⱼ + b_K) = (W_Kᵀ q)·xⱼ + a constant      Σ pⱼ (W_V xⱼ + b_V) = W_V Σ pⱼ xⱼ + b_V Σ pⱼ
   */
  ofFewTokens(x: Tensor, rows: number[], lengths: number[], dropout: Dropout): Tensor {
    const { hidden_size: width, num_attention_heads: heads } = this.architecture;
    const layout = new FewQueryLayout(lengths, rows, heads);
    const [queryWeight, keyWeight, valueWeight] = split(this.projections.weight.value, [width, width, width]);
    const [queryBias, , valueBias] = split(this.projections.bias.value, [width, width, width]);
    const byHead = (weight: Tensor): Tensor => reshape(weight, [heads, -1, width]);

    const queries = reshape(linear(gatherRows(x, rows), queryWeight, queryBias), [rows.length, heads, -1]);
    const sought = matMul(swapAxes(queries, 0, 1), byHead(keyWeight)); // W_Kᵀ q: [heads, rows, width]
    const tokens = layout.spreadTokens(x); // [lanes, length, width]
    const weights = this.weightsOf(layout.spreadQueries(sought), tokens, layout.mask, dropout);
    const context = add(
      matMul(layout.collect(matMul(weights, tokens)), byHead(valueWeight), { right: true }),
      multiply(layout.collect(sumLast(weights)), reshape(valueBias, [heads, 1, -1])),
    ); // [heads, rows, size]
    return reshape(swapAxes(context, 0, 1), [rows.length, width]);
  }

  private weightsOf(queries: Tensor, keys: Tensor, mask: Tensor, dropout: Dropout): Tensor {
    const { hidden_size: width, num_attention_heads: heads, attention_probs_dropout_prob: rate } = this.architecture;
    const scores = matMul(queries, keys, { right: true });
    return attentionWeights(scores, Math.sqrt(heads / width), mask, (p) => dropout(p, rate));
  }
}
