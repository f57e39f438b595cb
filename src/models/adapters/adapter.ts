import { relu, swish } from '../../engine/activations.ts';
import { Dense } from '../../engine/layers.ts';
import { add } from '../../engine/ops.ts';
import type { Declare } from '../../engine/parameters.ts';
import type { Tensor } from '../../engine/tensor.ts';
import type { Architecture } from '../../formats/architecture.ts';
import type { Family, Hook, Sublayer } from '../encoder/family.ts';
import { findFamily, listLayerPaths } from '../encoder/known-families.ts';
import { adapterOutput, type Bottleneck } from './equations.ts';

export type AdapterKind = 'pfeiffer' | 'houlsby';

interface Design {
  /** The sublayers of each layer that have an adapter. */
  sublayers: (keyof Family['sites'])[];
  activation(x: Tensor): Tensor;
  /** z, what the adapter reads. */
  input(sublayer: Sublayer): Tensor;
}

export const DESIGNS: Record<AdapterKind, Design> = {
  pfeiffer: {
    sublayers: ['feedForward'],
    activation: relu,
    input: ({ sum, norm }) => norm.apply(sum),
  },
  houlsby: { sublayers: ['attention', 'feedForward'], activation: swish, input: ({ output }) => output },
};

/** The paths of the sublayers that have an adapter, from the bottom up. */
export function adapterSites(kind: AdapterKind, architecture: Architecture): string[] {
  const { sites } = findFamily(architecture);
  return listLayerPaths(architecture).flatMap((layer) =>
    DESIGNS[kind].sublayers.map((sublayer) => `${layer}.${sites[sublayer]}`),
  );
}

/** A hook that adds a module's result for z to the sublayer's sum, wherever there is a module. */
export function hookModules<Module>(
  kind: AdapterKind,
  modules: Map<string, Module>,
  apply: (module: Module, z: Tensor) => Tensor,
): Hook {
  return (sublayer) => {
    const module = modules.get(sublayer.path);
    return module ? add(apply(module, DESIGNS[kind].input(sublayer)), sublayer.sum) : sublayer.sum;
  };
}

export interface AdapterSpec {
  name: string;
  kind: AdapterKind;
  bottleneck: number;
}

/** A bottleneck at each site. */
export class Adapter {
  readonly modules: Map<string, Bottleneck>;
  readonly spec: AdapterSpec;
  readonly hook: Hook;

  constructor(declare: Declare, spec: AdapterSpec, architecture: Architecture) {
    const { name, kind, bottleneck } = spec;
    const width = architecture.hidden_size;
    const moduleAt = (site: string): Bottleneck => ({
      down: new Dense(declare, `${site}.adapters.${name}.adapter_down.0`, width, bottleneck, { mixed: true }),
      up: new Dense(declare, `${site}.adapters.${name}.adapter_up`, bottleneck, width, { mixed: true }),
    });
    this.modules = new Map(adapterSites(kind, architecture).map((site) => [site, moduleAt(site)]));
    this.spec = spec;
    this.hook = hookModules(kind, this.modules, (module, z) => adapterOutput(module, DESIGNS[kind].activation, z));
  }
}
