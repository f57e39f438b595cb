// AdapterFusion. For each token, with uᵢ the output of adapter i:
//
//     q = W_Q z + b_Q      kᵢ = W_K uᵢ + b_K      p = softmaxᵢ(dropout(q·kᵢ))      result = Σ pᵢ W_V uᵢ
//
// W_K, W_Q and W_V are applied to the adapters' directions (see directions.ts), which gives the same numbers for about
// a tenth of the work.
import { softmax } from '../../engine/activations.ts';
import type { Derived } from '../../engine/derived.ts';
import type { Dropout } from '../../engine/dropout.ts';
import { Dense, linear } from '../../engine/layers.ts';
import { add, concat, matMul, multiply, reshape, scale, subtract, sumLast, sumSquares } from '../../engine/ops.ts';
import { type Declare, diagonal, type Parameter } from '../../engine/parameters.ts';
import { identity, type Tensor } from '../../engine/tensors.ts';
import type { Architecture } from '../../formats/architecture.ts';
import type { Seam } from '../encoder/encoder.ts';
import { type Adapter, seamOf } from './adapter.ts';
import { type Directions, modulesOver, ownersOf } from './directions.ts';

const VALUE_PENALTY = 0.01;

/** The fusion at one site. */
class FusionModule {
  readonly query: Dense;
  readonly key: Dense;
  readonly value: Parameter;
  /** For each direction: its key · q, as a weight and a bias on z; and W_V times it. */
  readonly folded: Derived<'weight' | 'bias' | 'values'>;

  constructor(
    declare: Declare,
    path: string,
    width: number,
    readonly directions: Directions,
  ) {
    const query = new Dense(declare, `${path}.query`, width, width);
    const key = new Dense(declare, `${path}.key`, width, width);
    const value = declare(`${path}.value.weight`, [width, width], diagonal(width, 1, 1e-6));
    [this.query, this.key, this.value] = [query, key, value];

    const sources = [query.weight, query.bias, key.weight, key.bias, value, ...directions.parameters];
    this.folded = declare.derived(sources, () => {
      const through = (weight: Parameter): Tensor =>
        matMul(directions.matrix, weight.value, { left: true, right: true });
      const keys = add(through(key.weight), multiply(directions.isBias, key.bias.value)); // [m, width]
      return {
        weight: matMul(keys, query.weight.value),
        bias: reshape(sumLast(multiply(keys, query.bias.value)), [-1]),
        values: through(value),
      };
    });
  }
}

export class Fusion {
  readonly modules: Map<string, FusionModule>;

  constructor(
    declare: Declare,
    name: string,
    private readonly adapters: Adapter[],
    private readonly architecture: Architecture,
  ) {
    this.modules = modulesOver(
      declare,
      adapters,
      (site, directions) =>
        new FusionModule(declare, `${site}.adapter_fusion_layer.${name}`, architecture.hidden_size, directions),
    );
  }

  /** `observe` is shown each module's attention, [tokens, adapters], from the bottom up. */
  seam(dropout: Dropout, observe?: (attention: Tensor) => void): Seam {
    const owners = ownersOf(this.adapters);
    return seamOf(this.adapters[0].spec.kind, this.modules, ({ folded, directions }, z) => {
      const { weight, bias, values } = folded.get();
      const alignments = linear(z, weight, bias); // [tokens, m]: q · each key
      const amounts = directions.amountsAt(z); // [tokens, m]
      const scores = matMul(multiply(alignments, amounts), owners); // [tokens, n]
      const attention = softmax(dropout(scores, this.architecture.attention_probs_dropout_prob));
      observe?.(attention);
      return matMul(multiply(matMul(attention, owners, { right: true }), amounts), values);
    });
  }

  /** 0.01 Σ ‖I − W_V‖², which keeps the fusion from reshaping what the adapters give. */
  penalty(): Tensor {
    const width = this.architecture.hidden_size;
    const values = [...this.modules.values()].map(({ value }) => value.value);
    const drifts = subtract(reshape(concat(values, 0), [-1, width, width]), identity(width));
    return scale(sumSquares(drifts), VALUE_PENALTY);
  }
}
