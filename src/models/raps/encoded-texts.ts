import { range, rowsOf } from '../../collections.ts';
import { backend } from '../../engine/backend.ts';
import { program, readResults } from '../../engine/program.ts';
import { floats, type Tensor } from '../../engine/tensor.ts';
import { ExplainedError } from '../../errors.ts';
import { yieldToSignals } from '../../progress.ts';
import type { Watch } from '../encoder/batches.ts';
import { collateEpisodes, type EpisodeRows, gatherEpisodes } from './episode-rows.ts';
import { distinctTexts, type Episode } from './episodes.ts';
import type { Matcher, QueryMode } from './matcher.ts';
import type { Raps } from './model.ts';
import type { Text } from './texts.ts';

/** Bounds the vectors that matching holds at once. */
export const VECTORS_AT_ONCE = 4096;
/** A compiled table has this many rows, times a power of four. */
const SMALLEST_TABLE = 4096;

/** A reversed query is taken alone, with its head and tail exchanged. */
export type ScoringMode = QueryMode | 'reversed';

interface MatcherInput {
  vectors: Tensor;
  rows: EpisodeRows;
  mode: ScoringMode;
}

/** Texts that have been through the encoder once, and can be matched in any number of episodes. */
export class EncodedTexts implements Disposable {
  private readonly rows: Map<Text, number>;
  private readonly vectors: Tensor;
  private readonly match: (input: MatcherInput) => Tensor[];

  constructor(matcher: Matcher, texts: Text[], vectors: Float32Array[]) {
    const size = vectors[0].length;
    const growth = Math.max(0, Math.ceil(Math.log2(texts.length / SMALLEST_TABLE) / 2));
    const rowCount = backend.compile ? SMALLEST_TABLE * 4 ** growth : texts.length;
    const table = new Float32Array(rowCount * size);
    for (const [row, vector] of vectors.entries()) table.set(vector, row * size);
    this.rows = new Map(texts.map((text, row) => [text, row]));
    this.vectors = backend.upload(floats(table, [rowCount, size]));
    this.match = program<MatcherInput>('the matcher', matcher.weights, ({ vectors, rows, mode }) => {
      const episodes = gatherEpisodes(vectors, rows);
      return [mode === 'reversed' ? matcher.reversedLogits(episodes, 'alone') : matcher.logits(episodes, mode)];
    });
  }

  static async forEpisodes(model: Raps, episodes: Episode[], watch?: Watch): Promise<EncodedTexts> {
    const texts = distinctTexts(episodes);
    return new EncodedTexts(model.matcher, texts, await model.encodeTexts(texts, watch));
  }

  /** Logits, indexed by episode, query and relation. The episodes must have one shape. */
  async score(episodes: Episode[], mode: ScoringMode, signal?: AbortSignal): Promise<Float32Array[][]> {
    const [{ support, queries }] = episodes;
    // Predicting asks any number of queries at once. Those that are answered alone can be padded to a few numbers.
    const padded = 8 ** Math.ceil(Math.log2(queries.length) / 3);
    if (backend.compile && mode !== 'together' && episodes.length === 1 && padded > queries.length) {
      const filled = { ...episodes[0], queries: range(padded).map((index) => queries[index] ?? queries[0]) };
      return (await this.score([filled], mode, signal)).map((scores) => scores.slice(0, queries.length));
    }
    const atOnce = Math.max(1, Math.floor(VECTORS_AT_ONCE / (support.length * (support[0].length + queries.length))));
    const scores: Float32Array[][] = [];
    for (const index of range(Math.ceil(episodes.length / atOnce))) {
      await yieldToSignals(signal);
      const group = episodes.slice(index * atOnce, (index + 1) * atOnce);
      const count = backend.compile ? atOnce : group.length;
      const rows = collateEpisodes(group, this.rows, count);
      const [values] = await readResults(this.match({ vectors: this.vectors, rows, mode }));
      if (!values.every(Number.isFinite)) {
        throw new ExplainedError('The model gives scores that are not numbers: its weights have diverged.');
      }
      for (const episode of rowsOf(values, count).slice(0, group.length)) scores.push(rowsOf(episode, queries.length));
    }
    return scores;
  }

  [Symbol.dispose](): void {
    this.vectors.dispose();
  }
}
