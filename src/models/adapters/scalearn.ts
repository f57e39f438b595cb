// ScaLearn (Frohmann et al., arXiv 2310.01217). With uᵢ the output of adapter i, and a learned vector ωᵢ:
//
//     result = Σ dropout(ωᵢ) ⊙ uᵢ
import type { Dropout } from '../../engine/dropout.ts';
import { matMul, multiply } from '../../engine/ops.ts';
import type { Declare, Initialiser, Parameter } from '../../engine/parameters.ts';
import type { Architecture } from '../../formats/architecture.ts';
import type { Seam } from '../encoder/encoder.ts';
import { type Adapter, seamOf } from './adapter.ts';
import { type Directions, modulesOver, ownersOf } from './directions.ts';

const SCALE_DROPOUT = 0.3;

export class ScaLearn {
  /** `scales` is [adapters, width]. */
  readonly modules: Map<string, { scales: Parameter; directions: Directions }>;

  constructor(
    declare: Declare,
    name: string,
    private readonly adapters: Adapter[],
    { hidden_size: width }: Architecture,
  ) {
    const start: Initialiser = (random) => 2 / adapters.length + 0.001 * random.normal();
    this.modules = modulesOver(declare, adapters, (site, directions) => ({
      scales: declare(`${site}.scalearn.${name}.scales`, [adapters.length, width], start),
      directions,
    }));
  }

  seam(dropout: Dropout): Seam {
    const { kind } = this.adapters[0].spec;
    const owners = ownersOf(this.adapters);
    return seamOf(kind, this.modules, ({ scales, directions }, z) => {
      const byDirection = matMul(dropout(scales.value, SCALE_DROPOUT), owners, { left: true, right: true });
      const scaled = multiply(directions.matrix, byDirection); // [width, m]
      return matMul(directions.amountsAt(z), scaled, { right: true });
    });
  }
}
