// Starting a tagger from another's weights, where the two need not have the same labels.
import { isDeepStrictEqual } from 'node:util';
import { labelKey } from '../../data/labels.ts';
import { fromFile, type Parameter, readParameter, type WeightSource } from '../../engine/parameters.ts';
import { type EncoderReference, getFingerprint } from '../../formats/encoder-reference.ts';
import { type Category, slugOf } from '../../models/adapters/categories.ts';
import { branchPath, hasFrozenEncoder, type Tagger } from '../../models/adapters/tagger.ts';
import type { StartingModel } from '../inputs.ts';
import type { TrainedAdapter } from './library-format.ts';
import { readDescription } from './saved-tagger.ts';
import { checkSameEncoder } from './trained-adapters.ts';

/** A new category's head and a new branch stay as they were built. */
export async function continueFrom(
  { folder, weights }: StartingModel,
  tagger: Tagger,
  current: EncoderReference,
): Promise<void> {
  const description = readDescription(folder);
  const { encoder, categories, branches = [] } = description;
  if (hasFrozenEncoder(description)) {
    checkSameEncoder(folder, { model: encoder.model, fingerprint: getFingerprint(encoder) }, current);
  }
  const { parameters, spec } = tagger;
  const under = (paths: string[]): Parameter[] =>
    parameters.trainable.filter(({ names }) => paths.some((path) => names[0].startsWith(`${path}.`)));
  const stored = fromFile(weights);
  const storedBranches = branches.map(branchPath);
  const settled = new Set(
    under((spec.branches ?? []).map(branchPath).filter((path) => !storedBranches.includes(path))),
  );

  for (const [index, { name, labels }] of spec.categories.entries()) {
    const { paths, labelPaths } = tagger.heads[index];
    const storedLabels = categories.find((category) => category.name === name)?.labels;
    for (const parameter of under(storedLabels ? labelPaths : paths)) {
      settled.add(parameter);
      if (!storedLabels) continue;
      // A new label starts from its name where the head reads names, and otherwise at zero.
      const built = tagger.recipe.head === 'label-attention' ? await readParameter(parameter) : undefined;
      parameters.restore(byLabel(stored, storedLabels, labels, built), [parameter]);
    }
  }
  parameters.restore(
    stored,
    parameters.trainable.filter((parameter) => !settled.has(parameter)),
  );
}

/** The weights of the head that a category's adapter was trained with, if it has exactly the category's labels. */
export function findTrainedHead(adapters: TrainedAdapter[], category: Category): WeightSource | undefined {
  const slug = slugOf(category.name);
  const head = adapters.find(({ spec }) => spec.name === slug)?.head;
  const keysOf = (labels: string[]): string[] => labels.map(labelKey).sort();
  if (!head || !isDeepStrictEqual(keysOf(head.labels), keysOf(category.labels))) return undefined;
  const stored = fromFile(head.weights);
  return (name, ...rest) => {
    const layer = name.slice(`heads.${slug}.`.length);
    const source = layer.startsWith('4.') ? byLabel(stored, head.labels, category.labels) : stored;
    return source(`heads.${head.name}.${layer}`, ...rest);
  };
}

/** A layer that has a row for each of `storedLabels`, with a row for each of `labels`. A new label's is `built`'s, or zero. */
function byLabel(
  stored: WeightSource,
  storedLabels: string[],
  labels: string[],
  built: ArrayLike<number> = [],
): WeightSource {
  const storedRows = new Map(storedLabels.map((label, row) => [labelKey(label), row]));
  return (name, shape, initialiser) => {
    const values = stored(name, shape.with(0, storedLabels.length), initialiser);
    const width = values.length / storedLabels.length;
    const result = new Float32Array(labels.length * width);
    result.set(built);
    for (const [row, label] of labels.entries()) {
      const from = storedRows.get(labelKey(label));
      if (from !== undefined) result.set(values.subarray(from * width, (from + 1) * width), row * width);
    }
    return result;
  };
}
