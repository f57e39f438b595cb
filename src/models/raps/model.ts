import { range, rowsOf } from '../../collections.ts';
import { MASKED } from '../../engine/activations.ts';
import { type Dropout, noDropout } from '../../engine/dropout.ts';
import { crossEntropy } from '../../engine/losses.ts';
import { gatherRows, reshape } from '../../engine/ops.ts';
import { read, type Tensor, tensorOf } from '../../engine/tensors.ts';
import { inferInBatches, type Watch } from '../encoder/batches.ts';
import { type Encoder, meansOfRuns } from '../encoder/encoder.ts';
import { type Episode, textsOf } from './episodes.ts';
import type { EpisodeVectors, Matcher, QueryMode } from './matcher.ts';
import type { Text } from './texts.ts';

/** Texts that have been through the encoder. */
export class EncodedTexts implements Disposable {
  private readonly rows: Map<Text, number>;

  /** `vectors` has a row for each text. */
  constructor(
    texts: Text[],
    private readonly vectors: Tensor,
  ) {
    this.rows = new Map(texts.map((text, row) => [text, row]));
  }

  /** From a vector on the host for each text. */
  static of(texts: Text[], rows: Float32Array[]): EncodedTexts {
    const size = rows[0].length;
    const table = new Float32Array(rows.length * size);
    for (const [index, row] of rows.entries()) table.set(row, index * size);
    return new EncodedTexts(texts, tensorOf(table, [rows.length, size]));
  }

  /** The episodes must have the same numbers of relations and of queries. Support sets may be uneven. */
  arrange(episodes: Episode[]): EpisodeVectors {
    const lookUp = (texts: Text[], shape: number[]): Tensor => {
      const rows = texts.map((text) => this.rows.get(text) as number);
      return reshape(gatherRows(this.vectors, rows), [episodes.length, ...shape, -1]);
    };
    const [{ support, queries, relations }] = episodes;
    const sets = episodes.flatMap((episode) => episode.support);
    const shots = range(sets.reduce((most, set) => Math.max(most, set.length), 0));
    const padded = sets.flatMap((set) => shots.map((shot) => set[shot] ?? set[0]));
    const padding = sets.flatMap((set) => shots.map((shot) => (shot < set.length ? 0 : MASKED)));
    const all = (part: 'queries' | 'relations'): Text[] => episodes.flatMap((episode) => episode[part]);
    return {
      support: {
        vectors: lookUp(padded, [support.length, shots.length]),
        padding: tensorOf(padding, [episodes.length, support.length, 1, shots.length]),
      },
      queries: lookUp(all('queries'), [queries.length]),
      relations: relations.length > 0 ? lookUp(all('relations'), [relations.length, 1]) : undefined,
    };
  }

  [Symbol.dispose](): void {
    this.vectors.dispose();
  }
}

export class Raps {
  constructor(
    readonly encoder: Encoder,
    readonly matcher: Matcher,
  ) {}

  /** A text that several of the episodes share is encoded once. Gives [episodes, queries, ways]. */
  logits(episodes: Episode[], mode: QueryMode, dropout: Dropout): Tensor {
    const texts = [...new Set(episodes.flatMap(textsOf))];
    return this.matcher.logits(new EncodedTexts(texts, this.vectors(texts, dropout)).arrange(episodes), mode);
  }

  loss(episodes: Episode[], dropout: Dropout): Tensor {
    const labels = episodes.flatMap((episode) => episode.labels);
    return crossEntropy(this.logits(episodes, 'together', dropout), labels);
  }

  /** Encodes any number of texts for inference. */
  async encodeAll(texts: Iterable<Text>, watch?: Watch): Promise<EncodedTexts> {
    const distinct = [...new Set(texts)];
    return EncodedTexts.of(distinct, await this.vectorsOf(distinct, watch));
  }

  vectorsOf(texts: Text[], watch?: Watch): Promise<Float32Array[]> {
    const infer = async (batch: Text[]): Promise<Float32Array[]> =>
      rowsOf(await read(() => this.vectors(batch, noDropout)), batch.length);
    return inferInBatches(texts, infer, watch);
  }

  /** [texts, 2 × width] */
  private vectors(texts: Text[], dropout: Dropout): Tensor {
    const sequences = texts.map((text) => text.ids);
    const states = this.encoder.encode(sequences, { dropout, positions: texts.map((text) => text.halves.flat()) });
    const lengths = texts.flatMap((text) => text.halves.map(({ length }) => length));
    return this.matcher.normalised(reshape(meansOfRuns(states, lengths), [texts.length, -1]));
  }
}
