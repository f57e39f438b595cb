import { range } from '../../collections.ts';
import type { Architecture } from '../../formats/architecture.ts';
import { bert } from './families/bert.ts';
import { distilBert } from './families/distilbert.ts';
import { modernBert } from './families/modernbert.ts';
import { mpnet } from './families/mpnet.ts';
import { roberta, xlmRoberta } from './families/roberta.ts';
import type { Family } from './family.ts';

/** The first is assumed of a config.json that is too old to have a `model_type`. */
export const FAMILIES: Family[] = [bert, roberta, xlmRoberta, distilBert, mpnet, modernBert];

export function findFamily({ model_type }: Architecture): Family {
  const family = FAMILIES.find(({ type }) => type === model_type);
  if (!family) throw new Error(`No family of encoders has the type "${model_type}".`);
  return family;
}

export function listLayerPaths(architecture: Architecture): string[] {
  const { prefix, layers } = findFamily(architecture);
  return range(architecture.num_hidden_layers).map((index) => `${prefix}.${layers}.${index}`);
}

export function nameWordTable(architecture: Architecture): string {
  const { prefix, words } = findFamily(architecture);
  return `${prefix}.${words}.weight`;
}
