import type { Heads, HumsetConfig } from '../../config/humset.ts';

/** The models of an experiment, which are also the first names of its folders. */
export const MODEL_NAMES = [
  'baseline',
  'adapters',
  'single',
  'multi',
  'scalearn-single',
  'scalearn-multi',
  'branched',
  'joint',
] as const;
export type ModelName = (typeof MODEL_NAMES)[number];

/** What `train` makes of a config or, with `heads`, what `fuse` does. */
export function modelOf({ method, fusion }: HumsetConfig, heads?: Heads): ModelName {
  if (!heads) return method;
  return fusion.type === 'scalearn' ? `scalearn-${heads}` : heads;
}

/** Only a fusion has them. */
export function headsOf(model: ModelName | undefined): Heads | undefined {
  return (['single', 'multi'] as const).find((heads) => model?.endsWith(heads));
}

export function isFusion(model: ModelName): model is Exclude<ModelName, HumsetConfig['method']> {
  return headsOf(model) !== undefined;
}

/** The other models have a stage for each category, in a folder of its own. */
export function isOneStage(model: ModelName): boolean {
  return headsOf(model) === 'multi' || model === 'branched' || model === 'joint';
}

export function isAttentionFusion(model: ModelName): boolean {
  return model === 'single' || model === 'multi';
}
