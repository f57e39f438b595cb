import { relu, swish } from '../../engine/activations.ts';
import { Dense } from '../../engine/layers.ts';
import { add } from '../../engine/ops.ts';
import type { Declare } from '../../engine/parameters.ts';
import type { Tensor } from '../../engine/tensors.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { layerPaths, type Seam, type Sublayer } from '../encoder/encoder.ts';

export type AdapterKind = 'pfeiffer' | 'houlsby';

interface Design {
  /** The sublayers of each layer that have an adapter. */
  sublayers: string[];
  activation(x: Tensor): Tensor;
  /** z, what the adapter reads. */
  inputOf(sublayer: Sublayer): Tensor;
}

export const DESIGNS: Record<AdapterKind, Design> = {
  pfeiffer: {
    sublayers: ['output'],
    activation: relu,
    inputOf: ({ sum, norm }) => norm.apply(sum),
  },
  houlsby: { sublayers: ['attention.output', 'output'], activation: swish, inputOf: ({ output }) => output },
};

/** The paths of the sublayers that have an adapter, from the bottom up. */
export function adapterSites(kind: AdapterKind, architecture: Architecture): string[] {
  return layerPaths(architecture).flatMap((layer) => DESIGNS[kind].sublayers.map((sublayer) => `${layer}.${sublayer}`));
}

/** A seam that adds a module's result for z to the sublayer's sum, wherever there is a module. */
export function seamOf<Module>(
  kind: AdapterKind,
  modules: Map<string, Module>,
  apply: (module: Module, z: Tensor) => Tensor,
): Seam {
  return (sublayer) => {
    const module = modules.get(sublayer.path);
    return module ? add(apply(module, DESIGNS[kind].inputOf(sublayer)), sublayer.sum) : sublayer.sum;
  };
}

export interface AdapterSpec {
  name: string;
  kind: AdapterKind;
  bottleneck: number;
}

export interface Bottleneck {
  down: Dense;
  up: Dense;
}

/** u = W_up f(W_down z + b_down) + b_up, at each site. */
export class Adapter {
  readonly modules: Map<string, Bottleneck>;
  readonly seam: Seam;

  constructor(
    declare: Declare,
    readonly spec: AdapterSpec,
    architecture: Architecture,
  ) {
    const { name, kind, bottleneck } = spec;
    const width = architecture.hidden_size;
    const moduleAt = (site: string): Bottleneck => ({
      down: new Dense(declare, `${site}.adapters.${name}.adapter_down.0`, width, bottleneck),
      up: new Dense(declare, `${site}.adapters.${name}.adapter_up`, bottleneck, width),
    });
    this.modules = new Map(adapterSites(kind, architecture).map((site) => [site, moduleAt(site)]));
    this.seam = seamOf(kind, this.modules, ({ down, up }, z) => up.apply(DESIGNS[kind].activation(down.apply(z))));
  }
}
