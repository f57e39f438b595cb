// AdapterFusion. For each token, with uᵢ the output of adapter i:
//
//     q = W_Q z + b_Q      kᵢ = W_K uᵢ + b_K      p = softmaxᵢ(dropout(q·kᵢ))      result = Σ pᵢ W_V uᵢ
//
// Each uᵢ is a mix of a few fixed directions: the columns of W_up, weighted by the bottleneck's activations, and b_up,
// weighted by 1. So W_K, W_Q and W_V are applied once a step to the m directions of all adapters, and never to a token.
// That gives the same numbers for about a tenth of the work.
import { range } from '../../collections.ts';
import { softmax } from '../../engine/activations.ts';
import type { Dropout } from '../../engine/dropout.ts';
import { Dense, linear } from '../../engine/layers.ts';
import { add, concat, matMul, multiply, reshape, scale, subtract, sumLast, sumSquares } from '../../engine/ops.ts';
import { type Declare, diagonal, type Parameter } from '../../engine/parameters.ts';
import { filled, identity, type Tensor, tensorOf } from '../../engine/tensors.ts';
import type { Architecture } from '../encoder/architecture.ts';
import type { Seam } from '../encoder/encoder.ts';
import { type Adapter, type AdapterKind, type Bottleneck, DESIGNS, seamOf } from './adapter.ts';

const VALUE_PENALTY = 0.01;

interface FusionModule {
  query: Dense;
  key: Dense;
  value: Parameter;
  bottlenecks: Bottleneck[];
}

/** Which of the m directions belong to which of the n adapters. The n biases come last. */
interface Directions {
  /** [m, n] */
  owners: Tensor;
  /** [m, 1] */
  isBias: Tensor;
}

export class Fusion {
  readonly modules: Map<string, FusionModule>;
  private readonly kind: AdapterKind;

  constructor(
    declare: Declare,
    name: string,
    private readonly adapters: Adapter[],
    private readonly architecture: Architecture,
  ) {
    const width = architecture.hidden_size;
    const moduleAt = (site: string): FusionModule => {
      const path = `${site}.adapter_fusion_layer.${name}`;
      return {
        query: new Dense(declare, `${path}.query`, width, width),
        key: new Dense(declare, `${path}.key`, width, width),
        value: declare(`${path}.value.weight`, [width, width], diagonal(width, 1, 1e-6)),
        bottlenecks: adapters.flatMap((adapter) => adapter.modules.get(site) ?? []),
      };
    };
    this.kind = adapters[0].spec.kind;
    this.modules = new Map([...adapters[0].modules.keys()].map((site) => [site, moduleAt(site)]));
  }

  /** `observe` is shown each module's attention, [tokens, adapters], from the bottom up. */
  seam(dropout: Dropout, observe?: (attention: Tensor) => void): Seam {
    const { owners, isBias } = this.directions();
    return seamOf(this.kind, this.modules, ({ query, key, value, bottlenecks }, z) => {
      const directions = directionsOf(bottlenecks); // [width, m]
      const through = (weight: Parameter): Tensor => matMul(directions, weight.value, { left: true, right: true });
      const keys = add(through(key.weight), multiply(isBias, key.bias.value)); // [m, width]
      const queryBias = reshape(sumLast(multiply(keys, query.bias.value)), [-1]);
      const alignments = linear(z, matMul(keys, query.weight.value), queryBias); // [tokens, m]: q · each key

      const amounts = this.amountsOf(bottlenecks, z); // [tokens, m]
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

  /** How much of each direction the adapters give each token. */
  private amountsOf(bottlenecks: Bottleneck[], z: Tensor): Tensor {
    const stacked = (part: 'weight' | 'bias'): Tensor =>
      concat(
        bottlenecks.map(({ down }) => down[part].value),
        0,
      );
    const activations = DESIGNS[this.kind].activation(linear(z, stacked('weight'), stacked('bias')));
    return concat([activations, filled([z.shape[0], bottlenecks.length], 1)], 1);
  }

  private directions(): Directions {
    const indices = range(this.adapters.length);
    const columns = this.adapters.flatMap(({ spec }, index) => new Array<number>(spec.bottleneck).fill(index));
    const owners = [...columns, ...indices];
    return {
      owners: tensorOf(
        owners.flatMap((owner) => indices.map((index) => Number(index === owner))),
        [owners.length, indices.length],
      ),
      isBias: tensorOf(
        owners.map((_, direction) => Number(direction >= columns.length)),
        [owners.length, 1],
      ),
    };
  }
}

function directionsOf(bottlenecks: Bottleneck[]): Tensor {
  const biases = bottlenecks.map(({ up }) => reshape(up.bias.value, [-1, 1]));
  return concat([...bottlenecks.map(({ up }) => up.weight.value), ...biases], 1);
}
