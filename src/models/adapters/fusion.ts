// AdapterFusion: attention over the outputs of frozen adapters. The maths is in equations.ts.
import { range } from '../../collections.ts';
import type { Derived } from '../../engine/derived.ts';
import type { Dropout } from '../../engine/dropout.ts';
import { Dense } from '../../engine/layers.ts';
import { equal, reshape } from '../../engine/ops.ts';
import { type Declare, diagonal, type Parameter } from '../../engine/parameters.ts';
import { floats, type Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import type { Hook } from '../encoder/family.ts';
import { type Adapter, type AdapterKind, hookModules } from './adapter.ts';
import { type Directions, markOwners, modulesOver } from './directions.ts';
import { attention, foldQuery, fusedOutput, keys, scores, valuePenalty, values } from './equations.ts';

/** The fusion at one site. */
class FusionModule {
  readonly query: Dense;
  readonly key: Dense;
  readonly value: Parameter;
  readonly directions: Directions;
  /** What depends on the weights alone: the folded query, and the value of each direction. */
  readonly folded: Derived<'weight' | 'bias' | 'values'>;

  constructor(declare: Declare, path: string, width: number, directions: Directions) {
    const query = new Dense(declare, `${path}.query`, width, width);
    const key = new Dense(declare, `${path}.key`, width, width);
    const value = declare(`${path}.value.weight`, [width, width], diagonal(width, 1, 1e-6));
    [this.query, this.key, this.value, this.directions] = [query, key, value, directions];

    const sources = [query.weight, query.bias, key.weight, key.bias, value, ...directions.parameters];
    this.folded = declare.derived(sources, () => ({
      ...foldQuery(query, keys(directions.matrix, directions.isBias, key)),
      values: values(directions.matrix, value.value),
    }));
  }
}

export class Fusion {
  readonly modules: Map<string, FusionModule>;
  private readonly kind: AdapterKind;
  private readonly dropoutRate: number;
  private readonly owners: () => Tensor;
  private readonly columnNumbers: () => Tensor;

  constructor(declare: Declare, name: string, adapters: Adapter[], architecture: Architecture) {
    const { hidden_size: width } = architecture;
    this.modules = modulesOver(
      declare,
      adapters,
      (site, directions) => new FusionModule(declare, `${site}.adapter_fusion_layer.${name}`, width, directions),
    );
    this.kind = adapters[0].spec.kind;
    this.dropoutRate = architecture.attention_probs_dropout_prob;
    this.owners = declare.constant(markOwners(adapters));
    this.columnNumbers = declare.constant(floats(range(width)));
  }

  /** `observe` is shown each module's attention, [tokens, adapters], from the bottom up. */
  hook(dropout: Dropout, observe?: (attention: Tensor) => void): Hook {
    return hookModules(this.kind, this.modules, ({ folded, directions }, z) => {
      const weights = folded.get();
      const outputs = { amounts: directions.amountsAt(z), owners: this.owners() };
      const p = attention(scores(z, weights, outputs), (x) => dropout(x, this.dropoutRate));
      observe?.(p);
      return fusedOutput(p, weights.values, outputs);
    });
  }

  penalty(): Tensor {
    const identity = equal(reshape(this.columnNumbers(), [-1, 1]), this.columnNumbers());
    return valuePenalty(
      [...this.modules.values()].map(({ value }) => value.value),
      identity,
    );
  }
}
