// One optimiser step: forward, backward, clipping and AdamW, as a function of arrays.
import { groupsWithin, range } from '../collections.ts';
import type { TrainingConfig } from '../config/common.ts';
import { AdamW, type Schedule } from '../engine/adamw.ts';
import { differentiate, Gradients } from '../engine/autograd.ts';
import { backend, type Precision, type Slot } from '../engine/backend.ts';
import { dropoutKey, keyedDropout } from '../engine/dropout.ts';
import type { Parameter } from '../engine/parameters.ts';
import { type OnDevice, program, readResults } from '../engine/program.ts';
import * as raw from '../engine/raw.ts';
import { dispose, floats, type HostArray, scope, type Tensor } from '../engine/tensor.ts';
import type { TensorFile } from '../formats/tensor-file.ts';
import { countTokens } from '../models/encoder/packing.ts';
import { Buckets, type MicroBatchShape } from './buckets.ts';
import type { Trainable } from './task.ts';

export interface StepReport {
  loss: number;
  /** Before clipping. */
  gradientNorm: number;
}

/** The share of a batch that is in memory at one time. */
interface MicroBatch {
  arrays: unknown;
  /** The shares of a batch add up to 1. */
  share: HostArray;
  dropoutKey: HostArray;
}

/** The default of `training.micro_batch_tokens`. With the second, BERT-base fits a card of 12 GB. */
const MICRO_BATCH_TOKENS = { eager: 4096, compiled: 12_288 };
/** Buckets are planned on batches of a fixed seed, so that runs with different seeds share their programs. */
const PLANNING = { seed: 0, steps: 200 };

export class Trainer<Item> implements Disposable {
  readonly optimiser: AdamW;
  readonly buckets?: Buckets;
  readonly precision: Precision;
  private readonly task: Trainable<Item>;
  private readonly trainable: Parameter[];
  private readonly seed: number;
  private readonly maxTokens: number;
  private readonly runStep: (input: { parts: MicroBatch[]; schedule: Schedule }) => Tensor[];
  private accumulator?: Accumulator;

  constructor(task: Trainable<Item>, training: TrainingConfig, seed: number, savedMoments?: TensorFile) {
    [this.task, this.trainable, this.seed] = [task, task.parameters.trainable, seed];
    this.maxTokens = training.micro_batch_tokens ?? MICRO_BATCH_TOKENS[backend.compile ? 'compiled' : 'eager'];
    this.precision = backend.usePrecision?.(training.precision) ?? 'float32';
    this.optimiser = new AdamW(this.trainable, training, savedMoments);
    if (backend.compile) {
      const sample = range(PLANNING.steps).flatMap((step) => this.cut(task.batch(step, PLANNING.seed)));
      this.buckets = new Buckets(
        sample.map((items) => this.describe(items)),
        task.maxLength,
      );
    }
    const slots = [...task.objective.weights, ...this.optimiser.moments];
    this.runStep = program('the training step', slots, ({ parts, schedule }) => {
      using gradients = new Gradients();
      const losses = parts.map((part) => this.differentiate(part, gradients));
      return [
        this.update(
          losses.reduce((total, loss) => raw.add(total, loss)),
          gradients,
          schedule,
        ),
      ];
    });
  }

  /** Queues a step, counted from 0. What it gives waits for the device, and must be called once. */
  step(step: number, rate: number): () => Promise<StepReport> {
    const items = this.task.batch(step, this.seed);
    const parts = this.cut(items).map((part, index) => ({
      arrays: this.task.objective.collate(part, this.buckets?.fit(this.describe(part))),
      share: floats([part.length / items.length], []),
      dropoutKey: dropoutKey(this.seed, step, index),
    }));
    const schedule = this.optimiser.schedule(step + 1, rate);
    const results =
      backend.compile && parts.length > 1 ? this.runInParts(parts, schedule) : this.runStep({ parts, schedule });
    return async () => {
      const [[loss, gradientNorm]] = await readResults(results);
      return { loss, gradientNorm };
    };
  }

  private cut(items: Item[]): Item[][] {
    return groupsWithin(items, this.maxTokens, (item) => countTokens(this.task.objective.sequences([item])));
  }

  private describe(items: Item[]): MicroBatchShape {
    return { sequences: this.task.objective.sequences(items), items: items.length };
  }

  private differentiate(part: OnDevice<MicroBatch>, gradients: Gradients): Tensor {
    const loss = (): Tensor => this.task.objective.loss(part.arrays, keyedDropout(part.dropoutKey));
    return scope(() =>
      differentiate(
        loss,
        part.share,
        this.trainable.map(({ value }) => value),
        gradients,
      ),
    );
  }

  /** Gives the loss and the gradient's norm as one tensor, so that a step reads once. */
  private update(loss: Tensor, gradients: Gradients, schedule: OnDevice<Schedule>): Tensor {
    const norm = this.optimiser.update(loss, gradients, schedule);
    return raw.concat([loss, norm].map((scalar) => raw.reshape(scalar, [1])));
  }

  /** One program for all parts would be compiled for each combination of their buckets. */
  private runInParts(parts: MicroBatch[], schedule: Schedule): Tensor[] {
    this.accumulator ??= this.createAccumulator();
    for (const part of parts) this.accumulator.add(part);
    return this.accumulator.apply(schedule);
  }

  private createAccumulator(): Accumulator {
    const { trainable } = this;
    const loss = { value: backend.fill([], 0) };
    const gradientSums = trainable.map(({ value }) => ({ value: backend.fill(value.shape, 0) }));
    const sums = [loss, ...gradientSums];
    const replace = (slot: Slot, value: Tensor): void => {
      slot.value.dispose();
      slot.value = value.retain();
    };
    return {
      sums,
      add: program<MicroBatch>('the gradients', [...this.task.objective.weights, ...sums], (part) => {
        using gradients = new Gradients();
        const terms = [this.differentiate(part, gradients), ...trainable.map(({ value }) => gradients.take(value))];
        for (const [index, sum] of sums.entries()) replace(sum, raw.add(sum.value, terms[index]));
        return [];
      }),
      apply: program<Schedule>('the update', [...trainable, ...this.optimiser.moments, ...sums], (schedule) => {
        using gradients = new Gradients();
        for (const [index, { value }] of trainable.entries()) gradients.add(value, gradientSums[index].value);
        const report = this.update(loss.value, gradients, schedule);
        for (const sum of sums) replace(sum, backend.fill(sum.value.shape, 0));
        return [report];
      }),
    };
  }

  /** The parameters keep their values. */
  [Symbol.dispose](): void {
    // Outside a training, a model computes the same on every device.
    backend.usePrecision?.('float32');
    this.optimiser[Symbol.dispose]();
    dispose(this.accumulator?.sums.map(({ value }) => value) ?? []);
  }
}

/** Gradient accumulation for a compiler: sums that stay on the device, and the two programs that use them. */
interface Accumulator {
  sums: Slot[];
  add(part: MicroBatch): void;
  apply(schedule: Schedule): Tensor[];
}
