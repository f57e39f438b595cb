import type { Dropout } from '../engine/dropout.ts';
import type { Parameter } from '../engine/parameters.ts';
import type { OnDevice } from '../engine/program.ts';
import type { Tensor } from '../engine/tensor.ts';
import type { Sequence, Sizes } from './encoder/packing.ts';

/** What a model is trained to lower: a mean over items, such as episodes or rows. */
export interface Objective<Item, Batch = unknown> {
  /** Every parameter that `loss` reads, frozen ones included. */
  readonly weights: Parameter[];
  /** What the encoder reads for these items. */
  sequences(items: Item[]): Sequence[];
  /** Runs on the host. With `sizes` the arrays are padded to them, which changes neither the loss nor its gradient. */
  collate(items: Item[], sizes?: Sizes): Batch;
  /** A function of the batch and the weights alone: it neither uploads nor reads anything. */
  loss(batch: OnDevice<Batch>, dropout: Dropout): Tensor;
}
