// Starting a tagger from another's weights, where the two need not have the same labels.
import { isDeepStrictEqual } from 'node:util';
import { labelKey } from '../../data/labels.ts';
import { fromFile, type WeightSource } from '../../engine/parameters.ts';
import { type Category, slugOf } from '../../models/adapters/categories.ts';
import type { TrainedAdapter } from '../../models/adapters/library-format.ts';
import { readDescription } from '../../models/adapters/saved-tagger.ts';
import type { Tagger } from '../../models/adapters/tagger.ts';
import { type EncoderReference, fingerprintOf } from '../../models/encoder/pretrained.ts';
import type { StartingModel } from '../inputs.ts';
import { checkSameEncoder } from './trained-adapters.ts';

export function continueFrom({ folder, weights }: StartingModel, tagger: Tagger, current: EncoderReference): void {
  const { encoder, categories, adapters } = readDescription(folder);
  if (adapters.length > 0) {
    checkSameEncoder(folder, { model: encoder.model, fingerprint: fingerprintOf(encoder) }, current);
  }
  const stored = fromFile(weights);
  const heads = tagger.spec.categories.map((category) => ({
    layout: tagger.headLayout(category),
    labels: category.labels,
    storedLabels: categories.find(({ name }) => name === category.name)?.labels,
  }));
  const ownerOf = (name: string): (typeof heads)[number] | undefined =>
    heads.find(({ layout }) => [layout.hidden, layout.output].some((layer) => name.startsWith(`${layer}.`)));

  const source: WeightSource = (name, ...rest) => {
    const head = ownerOf(name);
    if (!head?.storedLabels || !name.startsWith(`${head.layout.output}.`)) return stored(name, ...rest);
    return byLabel(stored, head.storedLabels, head.labels)(name, ...rest);
  };
  source.rowsOf = stored.rowsOf;
  // The head of a new category stays as it was built.
  const continued = tagger.parameters.trainable.filter(({ names }) => {
    const head = ownerOf(names[0]);
    return !head || head.storedLabels;
  });
  tagger.parameters.restore(source, continued);
}

/** The weights of the head that a category's adapter was trained with, if it has exactly the category's labels. */
export function headOf(adapters: TrainedAdapter[], category: Category): WeightSource | undefined {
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

/** An output layer that has a row for each of `storedLabels`, with a row for each of `labels`. A new label's is zero. */
function byLabel(stored: WeightSource, storedLabels: string[], labels: string[]): WeightSource {
  const storedRows = new Map(storedLabels.map((label, row) => [labelKey(label), row]));
  return (name, shape, initialiser) => {
    const values = stored(name, shape.with(0, storedLabels.length), initialiser);
    const width = values.length / storedLabels.length;
    const result = new Float32Array(labels.length * width);
    for (const [row, label] of labels.entries()) {
      const from = storedRows.get(labelKey(label));
      if (from !== undefined) result.set(values.subarray(from * width, (from + 1) * width), row * width);
    }
    return result;
  };
}
