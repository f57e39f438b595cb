import { dirname, join } from 'node:path';
import { readJson, writeJson } from '../../files.ts';
import type { EncoderReference } from '../../formats/encoder-reference.ts';
import type { ModelName } from '../../models/adapters/recipes.ts';
import type { TaggerSpec } from '../../models/adapters/tagger.ts';
import { requireMetrics } from '../../training/run-folder.ts';

/** The content of tagger.json. */
export interface TaggerDescription extends TaggerSpec {
  /** Whatever is frozen of the encoder is found by this, instead of being copied. */
  encoder: EncoderReference;
  /** The column that holds the text. */
  text: string;
  max_length: number;
  /** By category and label. */
  thresholds: number[][];
}

const FILE = 'tagger.json';

export function writeDescription(folder: string, description: TaggerDescription): void {
  writeJson(join(folder, FILE), description);
}

export function readDescription(folder: string): TaggerDescription {
  const description = readJson<TaggerDescription>(join(folder, FILE));
  // Where this file does not name the model, the run that holds it does.
  description.model ??= requireMetrics(dirname(folder), 'humset').identity.model as ModelName;
  return description;
}
