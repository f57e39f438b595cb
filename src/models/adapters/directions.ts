// An adapter's output is a mix of a few fixed directions: the columns of W_up, weighted by the bottleneck's
// activations, and b_up, weighted by 1. So whatever is linear in the outputs of n adapters can be applied once a step
// to their m directions, and never to a token. The n biases come last.
import { range } from '../../collections.ts';
import type { Derived } from '../../engine/derived.ts';
import { linear } from '../../engine/layers.ts';
import { concat, filled, reshape } from '../../engine/ops.ts';
import type { Declare, Parameter } from '../../engine/parameters.ts';
import { floats, type HostArray, type Tensor } from '../../engine/tensor.ts';
import { type Adapter, type AdapterKind, DESIGNS } from './adapter.ts';
import type { Bottleneck } from './equations.ts';

/** For each site, the module that `moduleAt` makes over the adapters' directions there. */
export function modulesOver<Module>(
  declare: Declare,
  adapters: Adapter[],
  moduleAt: (site: string, directions: Directions) => Module,
): Map<string, Module> {
  const [{ spec, modules }] = adapters;
  return new Map(
    [...modules.keys()].map((site) => {
      const bottlenecks = adapters.flatMap((adapter) => adapter.modules.get(site) ?? []);
      return [site, moduleAt(site, new Directions(declare, spec.kind, bottlenecks))];
    }),
  );
}

/** The frozen bottlenecks of one site, side by side. */
export class Directions {
  private readonly stacked: Derived<'directions' | 'isBias' | 'downWeight' | 'downBias'>;
  private readonly kind: AdapterKind;
  readonly bottlenecks: Bottleneck[];
  readonly parameters: Parameter[];

  constructor(declare: Declare, kind: AdapterKind, bottlenecks: Bottleneck[]) {
    this.kind = kind;
    this.bottlenecks = bottlenecks;
    this.parameters = bottlenecks.flatMap(({ down, up }) => [down.weight, down.bias, up.weight, up.bias]);
    this.stacked = declare.derived(this.parameters, () => {
      const all = (layer: keyof Bottleneck, part: 'weight' | 'bias'): Tensor[] =>
        bottlenecks.map((bottleneck) => bottleneck[layer][part].value);
      const downBias = concat(all('down', 'bias'), 0);
      return {
        directions: concat([...all('up', 'weight'), ...all('up', 'bias').map((bias) => reshape(bias, [-1, 1]))], 1),
        isBias: concat([filled([downBias.size, 1], 0), filled([bottlenecks.length, 1], 1)], 0),
        downWeight: concat(all('down', 'weight'), 0),
        downBias,
      };
    });
  }

  /** [width, m] */
  get matrix(): Tensor {
    return this.stacked.get().directions;
  }

  /** [m, 1]: 1 for the biases, and 0 for the rest. */
  get isBias(): Tensor {
    return this.stacked.get().isBias;
  }

  /** [tokens, m]: how much of each direction the adapters give each token. */
  amountsAt(z: Tensor): Tensor {
    const { downWeight, downBias } = this.stacked.get();
    const activations = DESIGNS[this.kind].activation(linear(z, downWeight, downBias, { mixed: true }));
    return concat([activations, filled([z.shape[0], this.bottlenecks.length], 1)], 1);
  }
}

/** [m, n]: 1 where a direction belongs to an adapter. */
export function markOwners(adapters: Adapter[]): HostArray {
  const indices = range(adapters.length);
  const columns = adapters.flatMap(({ spec }, index) => new Array<number>(spec.bottleneck).fill(index));
  const owners = [...columns, ...indices];
  return floats(
    owners.flatMap((owner) => indices.map((index) => Number(index === owner))),
    [owners.length, indices.length],
  );
}
