/** The models of an experiment, which are also the first names of its folders. */
export const MODEL_NAMES = ['baseline', 'adapters', 'single', 'multi'] as const;
export type ModelName = (typeof MODEL_NAMES)[number];

export function isFusion(model: ModelName): boolean {
  return model === 'single' || model === 'multi';
}
