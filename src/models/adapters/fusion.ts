// AdapterFusion. For each token, with uᵢ the output of adapter i:
//
//     q = W_Q z + b_Q      kᵢ = W_K uᵢ + b_K      p = softmaxᵢ(dropout(q·kᵢ))      result = Σ pᵢ W_V uᵢ
//
// W_K, W_Q and W_V are applied to the adapters' directions (see directions.ts), which gives the same numbers for about
// a tenth of the work.
import { range } from '../../collections.ts';
import { softmax } from '../../engine/activations.ts';
import type { Dropout } from '../../engine/dropout.ts';
import { Dense, linear } from '../../engine/layers.ts';
import { add, matMul, multiply, reshape, scale, subtract, sumLast, sumSquares } from '../../engine/ops.ts';
import { type Declare, diagonal, type Parameter } from '../../engine/parameters.ts';
import { identity, type Tensor, tensorOf } from '../../engine/tensors.ts';
import type { Architecture } from '../encoder/architecture.ts';
import type { Seam } from '../encoder/encoder.ts';
import { type Adapter, type Bottleneck, seamOf } from './adapter.ts';
import { amountsOf, directionsOf, modulesOver, ownersOf } from './directions.ts';

const VALUE_PENALTY = 0.01;

interface FusionModule {
  query: Dense;
  key: Dense;
  value: Parameter;
  bottlenecks: Bottleneck[];
}

export class Fusion {
  readonly modules: Map<string, FusionModule>;

  constructor(
    declare: Declare,
    name: string,
    private readonly adapters: Adapter[],
    private readonly architecture: Architecture,
  ) {
    const width = architecture.hidden_size;
    this.modules = modulesOver(adapters, (site, bottlenecks) => {
      const path = `${site}.adapter_fusion_layer.${name}`;
      return {
        query: new Dense(declare, `${path}.query`, width, width),
        key: new Dense(declare, `${path}.key`, width, width),
        value: declare(`${path}.value.weight`, [width, width], diagonal(width, 1, 1e-6)),
        bottlenecks,
      };
    });
  }

  /** `observe` is shown each module's attention, [tokens, adapters], from the bottom up. */
  seam(dropout: Dropout, observe?: (attention: Tensor) => void): Seam {
    const { kind } = this.adapters[0].spec;
    const owners = ownersOf(this.adapters);
    const [m, n] = owners.shape;
    const isBias = tensorOf(
      range(m).map((direction) => Number(direction >= m - n)),
      [m, 1],
    );
    return seamOf(kind, this.modules, ({ query, key, value, bottlenecks }, z) => {
      const directions = directionsOf(bottlenecks); // [width, m]
      const through = (weight: Parameter): Tensor => matMul(directions, weight.value, { left: true, right: true });
      const keys = add(through(key.weight), multiply(isBias, key.bias.value)); // [m, width]
      const queryBias = reshape(sumLast(multiply(keys, query.bias.value)), [-1]);
      const alignments = linear(z, matMul(keys, query.weight.value), queryBias); // [tokens, m]: q · each key

      const amounts = amountsOf(kind, bottlenecks, z); // [tokens, m]
      const scores = matMul(multiply(alignments, amounts), owners); // [tokens, n]
      const attention = softmax(dropout(scores, this.architecture.attention_probs_dropout_prob));
      observe?.(attention);
      return matMul(multiply(matMul(attention, owners, { right: true }), amounts), through(value));
    });
  }

  /** 0.01 Σ ‖I − W_V‖², which keeps the fusion from reshaping what the adapters give. */
  penalty(): Tensor {
    const unit = identity(this.architecture.hidden_size);
    const drifts = [...this.modules.values()].map(({ value }) => sumSquares(subtract(value.value, unit)));
    return scale(
      drifts.reduce((total, drift) => add(total, drift)),
      VALUE_PENALTY,
    );
  }
}
