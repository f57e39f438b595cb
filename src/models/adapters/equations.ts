// The equations of adapters and AdapterFusion. For a token with state z, and uᵢ the output of adapter i:
//
//     q = W_Q z + b_Q      kᵢ = W_K uᵢ + b_K      p = softmaxᵢ(dropout(q·kᵢ))      result = Σ pᵢ W_V uᵢ
//
// Each uᵢ is a mix of a few fixed directions (see directions.ts), m in all for n adapters. So W_Q, W_K and W_V are
// applied to the directions and never to a token, which gives the same numbers for about a tenth of the work.
import { softmax } from '../../engine/activations.ts';
import { type Dense, linear } from '../../engine/layers.ts';
import { add, concat, matMul, multiply, reshape, scale, subtract, sumLast, sumSquares } from '../../engine/ops.ts';
import type { Tensor } from '../../engine/tensor.ts';

const VALUE_PENALTY = 0.01;

export interface Bottleneck {
  down: Dense;
  up: Dense;
}

/** An adapter: u = W_up f(W_down z + b_down) + b_up. */
export function adapterOutput({ down, up }: Bottleneck, f: (x: Tensor) => Tensor, z: Tensor): Tensor {
  return up.apply(f(down.apply(z)));
}

/** The key of each direction d: W_K d, plus b_K where d is an adapter's bias. Gives [m, width]. */
export function keys(directions: Tensor, isBias: Tensor, { weight, bias }: Dense): Tensor {
  return add(matMul(directions, weight.value, { left: true, right: true }), multiply(isBias, bias.value));
}

/** The value of each direction d: W_V d. Gives [m, width]. */
export function values(directions: Tensor, weight: Tensor): Tensor {
  return matMul(directions, weight, { left: true, right: true });
}

/** q·k = (W_Qᵀ k)·z + b_Q·k, as one linear layer on z with an output for each key. */
export function foldQuery({ weight, bias }: Dense, directionKeys: Tensor): { weight: Tensor; bias: Tensor } {
  return {
    weight: matMul(directionKeys, weight.value),
    bias: reshape(sumLast(multiply(directionKeys, bias.value)), [-1]),
  };
}

/** What the adapters give a batch of tokens. */
export interface AdapterOutputs {
  /** [tokens, m]: how much of each direction. */
  amounts: Tensor;
  /** [m, n]: 1 where a direction belongs to an adapter. */
  owners: Tensor;
}

/** The scores q·kᵢ. Gives [tokens, n]. */
export function scores(
  z: Tensor,
  query: { weight: Tensor; bias: Tensor },
  { amounts, owners }: AdapterOutputs,
): Tensor {
  return matMul(multiply(linear(z, query.weight, query.bias, { mixed: true }), amounts), owners);
}

/** The attention over adapters: p = softmaxᵢ(dropout(q·kᵢ)). There is no scaling by √width. */
export function attention(adapterScores: Tensor, drop: (x: Tensor) => Tensor): Tensor {
  return softmax(drop(adapterScores));
}

/** The fusion's result: Σ pᵢ W_V uᵢ. Gives [tokens, width]. */
export function fusedOutput(p: Tensor, directionValues: Tensor, { amounts, owners }: AdapterOutputs): Tensor {
  return matMul(multiply(matMul(p, owners, { right: true }), amounts), directionValues, { mixed: true });
}

/** The penalty 0.01 Σ ‖I − W_V‖², which keeps a fusion from reshaping what the adapters give. */
export function valuePenalty(valueWeights: Tensor[], identity: Tensor): Tensor {
  const stacked = reshape(concat(valueWeights, 0), [-1, ...identity.shape]);
  return scale(sumSquares(subtract(stacked, identity)), VALUE_PENALTY);
}
