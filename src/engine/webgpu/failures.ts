import { ExplainedError } from '../../errors.ts';

export function outOfMemory(cause: string): ExplainedError {
  return new ExplainedError(
    `WebGPU ran out of memory (${cause}). Lower training.micro_batch_tokens, or use --device cpu.`,
  );
}

// Running out of memory also causes validation errors, so it comes first.
const FILTERS: GPUErrorFilter[] = ['out-of-memory', 'validation', 'internal'];

/** WebGPU does not throw: it skips the work that failed, and leaves zeros or old values where its results belong. */
export class Failures {
  private first: ExplainedError | undefined;
  private collected: Promise<void> = Promise.resolve();
  private readonly device: GPUDevice;

  constructor(device: GPUDevice) {
    this.device = device;
    this.openScopes();
    void device.lost.then(({ message }) => {
      this.first ??= new ExplainedError(
        `The WebGPU device was lost (${firstLine(message)}). Lower training.micro_batch_tokens, or use --device cpu.`,
      );
    });
  }

  /** Throws if anything has failed since the device was opened. */
  async check(): Promise<void> {
    this.collected = this.collected.then(() => this.collect());
    await this.collected;
    if (this.first) throw this.first;
  }

  private async collect(): Promise<void> {
    const closed = Promise.all(FILTERS.map(() => this.device.popErrorScope()));
    this.openScopes();
    const [memory, ...others] = await closed;
    const other = others.find((error) => error);
    if (memory) this.first ??= outOfMemory(firstLine(memory.message));
    if (other) this.first ??= new ExplainedError(`WebGPU failed (${firstLine(other.message)}). Use --device cpu.`);
  }

  private openScopes(): void {
    for (const filter of FILTERS.toReversed()) this.device.pushErrorScope(filter);
  }
}

function firstLine(message: string): string {
  return message.trim().split('\n')[0];
}
