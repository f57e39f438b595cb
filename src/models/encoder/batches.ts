import { setImmediate } from 'node:timers/promises';
import { groupsWithin } from '../../collections.ts';
import { Progress } from '../../progress.ts';

/** Large enough for matrix products to reach full speed, and small enough for activations to stay in cache. */
const BATCH_TOKENS = 2048;

export interface Watch {
  /** Shows progress under this label. */
  label?: string;
  signal?: AbortSignal;
}

/** Maps texts to results in batches of similar length. A repeated object is computed once. The order is kept. */
export async function inferInBatches<Text extends { ids: number[] }, Result>(
  texts: readonly Text[],
  infer: (batch: Text[]) => Promise<Result[]>,
  { label, signal }: Watch = {},
): Promise<Result[]> {
  const longestFirst = [...new Set(texts)].sort((a, b) => b.ids.length - a.ids.length);
  const results = new Map<Text, Result>();
  using progress = label ? new Progress(label, longestFirst.length, 'texts') : undefined;
  for (const batch of groupsWithin(longestFirst, BATCH_TOKENS, (text) => text.ids.length)) {
    await breathe(signal);
    for (const [index, result] of (await infer(batch)).entries()) results.set(batch[index], result);
    progress?.update(results.size);
  }
  return texts.map((text) => results.get(text) as Result);
}

/** Native calls block, so long work must give signal handlers a turn. Throws once `signal` is aborted. */
export async function breathe(signal?: AbortSignal): Promise<void> {
  await setImmediate();
  signal?.throwIfAborted();
}
