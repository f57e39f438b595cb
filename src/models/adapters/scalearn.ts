// ScaLearn (Frohmann et al., arXiv 2310.01217). With uᵢ the output of adapter i, and a learned vector ωᵢ:
//
//     result = Σ dropout(ωᵢ) ⊙ uᵢ
import type { Dropout } from '../../engine/dropout.ts';
import { matMul, multiply } from '../../engine/ops.ts';
import type { Declare, Initialiser, Parameter } from '../../engine/parameters.ts';
import type { Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import type { Hook } from '../encoder/family.ts';
import { type Adapter, type AdapterKind, hookModules } from './adapter.ts';
import { type Directions, markOwners, modulesOver } from './directions.ts';

const SCALE_DROPOUT = 0.3;

export class ScaLearn {
  /** `scales` is [adapters, width]. */
  readonly modules: Map<string, { scales: Parameter; directions: Directions }>;
  private readonly kind: AdapterKind;
  private readonly owners: () => Tensor;

  constructor(declare: Declare, name: string, adapters: Adapter[], { hidden_size: width }: Architecture) {
    const start: Initialiser = (random) => 2 / adapters.length + 0.001 * random.normal();
    this.modules = modulesOver(declare, adapters, (site, directions) => ({
      scales: declare(`${site}.scalearn.${name}.scales`, [adapters.length, width], start),
      directions,
    }));
    this.kind = adapters[0].spec.kind;
    this.owners = declare.constant(markOwners(adapters));
  }

  hook(dropout: Dropout): Hook {
    return hookModules(this.kind, this.modules, ({ scales, directions }, z) => {
      const byDirection = matMul(dropout(scales.value, SCALE_DROPOUT), this.owners(), { left: true, right: true });
      const scaled = multiply(directions.matrix, byDirection); // [width, m]
      return matMul(directions.amountsAt(z), scaled, { right: true, mixed: true });
    });
  }
}
