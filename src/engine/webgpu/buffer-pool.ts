import { ExplainedError, messageOf } from '../../errors.ts';
import { outOfMemory } from './failures.ts';

/** How much larger than its tensor a reused buffer may be. */
const SLACK = 1.5;
const SIZES_PER_DOUBLING = 8;
const IDLE_SWEEPS = 3;

/**
 * Stands in for TensorFlow.js's BufferManager, which reuses a buffer only at exactly its size and never frees one.
 * Packed batches have new sizes at every step, so that pool would grow until the device was full.
 */
export class BufferPool {
  numBytesAllocated = 0;
  private idle: { buffer: GPUBuffer; size: number; usage: number; since: number }[] = [];
  private sweeps = 0;
  private readonly device: GPUDevice;

  constructor(device: GPUDevice) {
    this.device = device;
  }

  acquireBuffer(size: number, usage: number, mappedAtCreation = false, reuse = true): GPUBuffer {
    return (reuse && this.takeBestFit(size, usage)) || this.create(size, usage, mappedAtCreation);
  }

  releaseBuffer(buffer: GPUBuffer, reuse = true): void {
    if (reuse) this.idle.push({ buffer, size: buffer.size, usage: buffer.usage, since: this.sweeps });
    else this.destroy(buffer);
  }

  /** Frees the buffers that have lain idle through several sweeps. */
  sweep(): void {
    const cutoff = ++this.sweeps - IDLE_SWEEPS;
    for (const { buffer, since } of this.idle) if (since <= cutoff) this.destroy(buffer);
    this.idle = this.idle.filter(({ since }) => since > cutoff);
  }

  /** Among equals, the one last used, so that spare ones grow old. */
  private takeBestFit(size: number, usage: number): GPUBuffer | undefined {
    let [best, bestSize] = [-1, size * SLACK];
    this.idle.forEach((each, index) => {
      if (each.usage === usage && each.size >= size && each.size <= bestSize) [best, bestSize] = [index, each.size];
    });
    return best < 0 ? undefined : this.idle.splice(best, 1)[0].buffer;
  }

  private create(needed: number, usage: number, mappedAtCreation: boolean): GPUBuffer {
    const { maxBufferSize, maxStorageBufferBindingSize } = this.device.limits;
    const limit = Math.min(maxBufferSize, maxStorageBufferBindingSize);
    if (needed > limit) throw tooLarge(needed, limit);
    const size = Math.min(roundUp(needed), limit);
    try {
      const buffer = this.device.createBuffer({ size, usage, mappedAtCreation });
      this.numBytesAllocated += size;
      return buffer;
    } catch (error) {
      throw outOfMemory(messageOf(error));
    }
  }

  private destroy(buffer: GPUBuffer): void {
    this.numBytesAllocated -= buffer.size;
    buffer.destroy();
  }
}

function roundUp(bytes: number): number {
  const step = Math.max(4, 2 ** Math.floor(Math.log2(bytes)) / SIZES_PER_DOUBLING);
  return Math.ceil(bytes / step) * step;
}

function tooLarge(bytes: number, limit: number): ExplainedError {
  const [needed, allowed] = [bytes, limit].map((count) => Math.ceil(count / 2 ** 20));
  return new ExplainedError(
    `A tensor of ${needed} MiB is over this WebGPU adapter's limit of ${allowed} MiB. ` +
      'Lower training.micro_batch_tokens or, if the embedding table is that large, use --device cpu.',
  );
}
