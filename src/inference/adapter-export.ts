import { join } from 'node:path';
import { UserError } from '../errors.ts';
import { LibraryWriter } from '../experiments/humset/library-format.ts';
import { readArchitecture } from '../experiments/pretrained.ts';
import { requireEmptyFolder, writeJson } from '../files.ts';
import { loadTokenizer } from '../formats/tokenizer.ts';
import { slugOf } from '../models/adapters/categories.ts';
import type { ModelName } from '../models/adapters/recipes.ts';
import { notice } from '../progress.ts';
import { chooseModel, type ModelRequest } from './saved-model.ts';

const ANY_MODEL = 'Any model can be exported with --format onnx.';
const EXPORTED: ModelName[] = ['adapters', 'single', 'multi'];

/** Writes a model as the Python `adapters` library saves it, and gives its name. */
export async function exportModel(request: ModelRequest & { out: string }): Promise<ModelName> {
  const { out } = request;
  const { name, parts } = chooseModel(request, EXPORTED, ANY_MODEL);
  if (name === 'baseline') {
    throw new UserError(
      `A baseline has no adapters to export. transformers loads ${parts[0].folder} as it is. ${ANY_MODEL}`,
    );
  }
  if (!EXPORTED.includes(name)) {
    throw new UserError(`The adapters library has no "${name}" model. It loads: ${EXPORTED.join(', ')}. ${ANY_MODEL}`);
  }
  requireEmptyFolder(out);

  for (const { folder, weights, description } of parts) {
    const { adapters, categories, fusion, encoder } = description;
    const writer = new LibraryWriter(weights, readArchitecture(folder), encoder);
    for (const adapter of adapters) await writer.adapter(join(out, 'adapters', slugOf(adapter.name)), adapter);
    for (const category of categories) await writer.head(join(out, 'heads', slugOf(category.name)), category);
    if (fusion)
      await writer.fusion(join(out, 'fusions', name === 'multi' ? name : slugOf(categories[0].name)), fusion, adapters);
  }
  if (loadTokenizer(parts[0].folder).opening.length > 1) {
    notice(`This model reads a prompt before each text. The tokenizer in ${parts[0].folder} adds it: load that one.`);
  }
  // The library has no place for thresholds.
  const thresholds = parts.flatMap(({ description }) =>
    description.categories.map(({ name, labels }, category) => [
      name,
      Object.fromEntries(labels.map((label, index) => [label, description.thresholds[category][index]])),
    ]),
  );
  writeJson(join(out, 'thresholds.json'), Object.fromEntries(thresholds));
  return name;
}
