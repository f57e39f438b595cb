// An adapter's output is a mix of a few fixed directions: the columns of W_up, weighted by the bottleneck's
// activations, and b_up, weighted by 1. So whatever is linear in the outputs of n adapters can be applied once a step
// to their m directions, and never to a token. The n biases come last.
import { range } from '../../collections.ts';
import { linear } from '../../engine/layers.ts';
import { concat, reshape } from '../../engine/ops.ts';
import { filled, type Tensor, tensorOf } from '../../engine/tensors.ts';
import { type Adapter, type AdapterKind, type Bottleneck, DESIGNS } from './adapter.ts';

/** For each site, the module that `moduleAt` makes over the adapters' bottlenecks there. */
export function modulesOver<Module>(
  adapters: Adapter[],
  moduleAt: (site: string, bottlenecks: Bottleneck[]) => Module,
): Map<string, Module> {
  const bottlenecksAt = (site: string): Bottleneck[] => adapters.flatMap(({ modules }) => modules.get(site) ?? []);
  return new Map([...adapters[0].modules.keys()].map((site) => [site, moduleAt(site, bottlenecksAt(site))]));
}

/** [width, m] */
export function directionsOf(bottlenecks: Bottleneck[]): Tensor {
  const biases = bottlenecks.map(({ up }) => reshape(up.bias.value, [-1, 1]));
  return concat([...bottlenecks.map(({ up }) => up.weight.value), ...biases], 1);
}

/** [tokens, m]: how much of each direction the adapters give each token. */
export function amountsOf(kind: AdapterKind, bottlenecks: Bottleneck[], z: Tensor): Tensor {
  const stacked = (part: 'weight' | 'bias'): Tensor =>
    concat(
      bottlenecks.map(({ down }) => down[part].value),
      0,
    );
  const activations = DESIGNS[kind].activation(linear(z, stacked('weight'), stacked('bias')));
  return concat([activations, filled([z.shape[0], bottlenecks.length], 1)], 1);
}

/** [m, n]: 1 where a direction belongs to an adapter. */
export function ownersOf(adapters: Adapter[]): Tensor {
  const indices = range(adapters.length);
  const columns = adapters.flatMap(({ spec }, index) => new Array<number>(spec.bottleneck).fill(index));
  const owners = [...columns, ...indices];
  return tensorOf(
    owners.flatMap((owner) => indices.map((index) => Number(index === owner))),
    [owners.length, indices.length],
  );
}
