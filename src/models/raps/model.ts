import { rowsOf } from '../../collections.ts';
import { type Dropout, noDropout } from '../../engine/dropout.ts';
import { crossEntropy } from '../../engine/losses.ts';
import { reshape } from '../../engine/ops.ts';
import type { Parameter } from '../../engine/parameters.ts';
import { inference, type OnDevice } from '../../engine/program.ts';
import { floats, type HostArray, type Tensor } from '../../engine/tensor.ts';
import { inferInBatches, type Watch } from '../encoder/batches.ts';
import type { Encoder, EncoderBatch } from '../encoder/encoder.ts';
import type { Sequence, Sizes } from '../encoder/packing.ts';
import { collatePooling, type Pooling, poolMeans } from '../encoder/pooling.ts';
import type { Objective } from '../objective.ts';
import { collateEpisodes, type EpisodeRows, gatherEpisodes } from './episode-rows.ts';
import { distinctTexts, type Episode } from './episodes.ts';
import type { Matcher, QueryMode } from './matcher.ts';
import { collatePairs, pairLoss } from './pair-loss.ts';
import type { Text } from './texts.ts';

interface TextBatch {
  tokens: EncoderBatch;
  halves: Pooling;
}

export interface EpisodeBatch {
  texts: TextBatch;
  rows: EpisodeRows;
  /** [episodes, queries, ways]: each query's share of the loss, at its own relation. */
  targets: HostArray;
  /** Only with `negatives: pairs`, where both targets are those of a `PairBatch`. */
  queryTargets?: HostArray;
}

export class Raps implements Objective<Episode, EpisodeBatch> {
  readonly encoder: Encoder;
  readonly matcher: Matcher;
  readonly weights: Parameter[];
  private readonly encodeBatch: (batch: TextBatch) => Promise<Float32Array[]>;

  constructor(encoder: Encoder, matcher: Matcher) {
    this.encoder = encoder;
    this.matcher = matcher;
    this.weights = [...new Set([...encoder.weights, ...matcher.weights])];
    this.encodeBatch = inference<TextBatch>('the encoder', encoder.weights, (batch) => [
      this.vectors(batch, noDropout),
    ]);
  }

  sequences(episodes: Episode[]): Sequence[] {
    return distinctTexts(episodes).map(toSequence);
  }

  /** A text that several of the episodes share is encoded once. */
  collate(episodes: Episode[], sizes?: Sizes): EpisodeBatch {
    const texts = distinctTexts(episodes);
    const count = sizes?.items ?? episodes.length;
    const rows = new Map(texts.map((text, row) => [text, row]));
    if (this.matcher.variant.negatives === 'pairs') {
      return { texts: this.collateTexts(texts, sizes), ...collatePairs(episodes, rows, count) };
    }
    const [{ support, queries }] = episodes;
    const labels = episodes.flatMap((episode) => episode.labels);
    const targets = new Float32Array(count * queries.length * support.length);
    for (const [query, label] of labels.entries()) targets[query * support.length + label] = 1 / labels.length;
    return {
      texts: this.collateTexts(texts, sizes),
      rows: collateEpisodes(episodes, rows, count),
      targets: floats(targets, [count, queries.length, support.length]),
    };
  }

  /** [episodes, queries, ways] */
  logits({ texts, rows }: OnDevice<EpisodeBatch>, mode: QueryMode, dropout: Dropout): Tensor {
    return this.matcher.logits(gatherEpisodes(this.vectors(texts, dropout), rows), mode);
  }

  loss(batch: OnDevice<EpisodeBatch>, dropout: Dropout): Tensor {
    const { texts, rows, targets, queryTargets } = batch;
    const used = this.matcher.variant.encoder_dropout ? dropout : noDropout;
    if (!queryTargets) return crossEntropy(this.logits(batch, 'together', used), targets);
    return pairLoss(this.matcher, gatherEpisodes(this.vectors(texts, used), rows), targets, queryTargets);
  }

  /** The vector of each text, on the host. */
  encodeTexts(texts: Text[], watch?: Watch): Promise<Float32Array[]> {
    const infer = async (batch: Text[], sizes?: Sizes): Promise<Float32Array[]> => {
      const [values] = await this.encodeBatch(this.collateTexts(batch, sizes));
      return rowsOf(values, sizes?.texts ?? batch.length).slice(0, batch.length);
    };
    return inferInBatches(texts, toSequence, infer, watch);
  }

  private collateTexts(texts: Text[], sizes?: Sizes): TextBatch {
    const { batch, layout } = this.encoder.collate(texts.map(toSequence), sizes);
    const spans = texts.flatMap(({ halves: [first, second] }, index) => [
      { start: layout.starts[index], length: first.length },
      { start: layout.starts[index] + first.length, length: second.length },
    ]);
    return { tokens: batch, halves: collatePooling(spans, layout.count, 2 * (sizes?.texts ?? texts.length)) };
  }

  /** [texts, 2 × width] */
  private vectors({ tokens, halves }: OnDevice<TextBatch>, dropout: Dropout): Tensor {
    const means = poolMeans(this.encoder.encode(tokens, { dropout }), halves);
    return this.matcher.normalised(reshape(means, [-1, 2 * means.shape[1]]));
  }
}

function toSequence({ ids, halves: [first, second] }: Text): Sequence {
  return { ids, positions: first.concat(second) };
}
