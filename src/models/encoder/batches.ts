// Cuts any number of texts into batches for inference.
import { groupsWithin, range } from '../../collections.ts';
import { backend, offload } from '../../engine/backend.ts';
import { Progress, yieldToSignals } from '../../progress.ts';
import { chooseLaneLength, countTokens, findTierLimits, fits, measure, type Sequence, type Sizes } from './packing.ts';

/** Large enough for a CPU's matrix products to reach full speed, and small enough for activations to stay in cache. */
const BATCH_TOKENS = 2048;
/** From this many tokens, an offload saves more time than it takes to start. */
const LARGE_JOB_TOKENS = 8192;
/** The one size of a compiled batch. */
const PADDED = { slots: 4096, texts: 256, rows: 1024 };

export interface Watch {
  /** Shows progress under this label. */
  label?: string;
  signal?: AbortSignal;
}

/** Maps texts to results, and keeps their order. A repeated object is computed once. */
export async function inferInBatches<Text, Result>(
  texts: readonly Text[],
  toSequence: (text: Text) => Sequence,
  infer: (batch: Text[], sizes?: Sizes) => Promise<Result[]>,
  { label, signal }: Watch = {},
): Promise<Result[]> {
  const distinct = [...new Set(texts)].map((text) => ({ ...toSequence(text), text }));
  const sizes = backend.compile && choosePadding(distinct);
  const results = new Map<Text, Result>();
  using progress = label ? new Progress(label, distinct.length, 'texts') : undefined;
  const helper = countTokens(distinct) >= LARGE_JOB_TOKENS ? offload : undefined;
  using _job = helper?.openLargeJob();
  const groups = sizes ? groupToFit(distinct, sizes) : groupByLength(distinct, helper?.batchTokens ?? BATCH_TOKENS);
  async function takeBatches(): Promise<void> {
    for (const group of groups) {
      await yieldToSignals(signal);
      const batch = group.map(({ text }) => text);
      for (const [index, result] of (await infer(batch, sizes)).entries()) results.set(batch[index], result);
      progress?.update(results.size);
    }
  }
  // A failure ends the generator for all. The batches under way must finish before the caller frees the model.
  const takers = range(helper?.batchesAtOnce ?? 1).map(takeBatches);
  await Promise.allSettled(takers);
  await Promise.all(takers);
  return texts.map((text) => results.get(text) as Result);
}

/** Each group makes a single tier, so that one ONNX graph serves them all. */
function* groupByLength<Item extends Sequence>(sequences: Item[], tokens: number): Generator<Item[]> {
  const longestFirst = sequences.toSorted((a, b) => b.ids.length - a.ids.length);
  for (const group of groupsWithin(longestFirst, tokens, ({ ids }) => ids.length)) {
    const [, cut] = findTierLimits(group.map(({ ids }) => ids.length));
    if (cut === undefined) yield group;
    else
      for (const part of Map.groupBy(group, ({ ids }) => ids.length > cut).values()) yield* groupByLength(part, tokens);
  }
}

function choosePadding(sequences: Sequence[]): Sizes {
  const longest = sequences.reduce((most, { ids }) => Math.max(most, ids.length), 1);
  const laneLength = chooseLaneLength(sequences.slice(0, PADDED.texts), longest);
  const { slots, texts, rows } = PADDED;
  return { laneLength, lanes: Math.ceil(slots / laneLength), texts, rows: Math.max(rows, laneLength), items: texts };
}

/** Keeps the order, because mixed lengths fill lanes better than equal ones. */
function* groupToFit<Item extends Sequence>(sequences: Item[], sizes: Sizes): Generator<Item[]> {
  for (let start = 0; start < sequences.length; ) {
    const candidates = sequences.slice(start, start + sizes.texts);
    const [group] = groupsWithin(candidates, sizes.lanes * sizes.laneLength, ({ ids }) => ids.length);
    while (!fits(measure(group, sizes.laneLength), sizes)) group.pop();
    yield group;
    start += group.length;
  }
}
