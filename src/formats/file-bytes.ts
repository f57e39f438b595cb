import { closeSync, openSync, readSync, type Stats, statSync } from 'node:fs';
import { messageOf, UserError } from '../errors.ts';

/** Node reads less than 2 GiB in one call. */
const BYTES_PER_READ = 2 ** 30;

/** Reads ranges of a weights file, keeping no descriptor open between reads. */
export class FileBytes {
  readonly size: number;
  private readonly whenOpened: Stats;
  readonly path: string;

  constructor(path: string) {
    this.path = path;
    const stats = this.explained(() => statSync(path, { throwIfNoEntry: false }));
    if (!stats) throw new UserError(`${path}: no such file. Check the path to the weights.`);
    if (!stats.isFile()) throw new UserError(`${path} is not a file. Give the path of the weights file itself.`);
    this.whenOpened = stats;
    this.size = stats.size;
  }

  /** The first `length` bytes, or the whole file if it is shorter. */
  start(length: number): Buffer {
    return Buffer.from(this.read(0, Math.min(length, this.size)));
  }

  read(position: number, length: number): ArrayBuffer {
    const descriptor = this.explained(() => openSync(this.path, 'r'));
    try {
      this.requireUnchanged();
      this.requireLength(position + length);
      const bytes = new ArrayBuffer(length);
      for (let done = 0; done < length; ) {
        const part = new Uint8Array(bytes, done, Math.min(length - done, BYTES_PER_READ));
        const count = readSync(descriptor, part, 0, part.length, position + done);
        if (count === 0) throw this.damaged('it ends early');
        done += count;
      }
      return bytes;
    } finally {
      closeSync(descriptor);
    }
  }

  requireLength(length: number): void {
    if (length > this.size) throw this.damaged(`it has ${this.size} bytes and needs at least ${length}`);
  }

  damaged(cause: string): UserError {
    return new UserError(`${this.path} is damaged or cut short: ${cause}. Download or copy it again.`);
  }

  /** Tensors are read one by one, so a replaced file would otherwise give a mixture of two models. */
  private requireUnchanged(): void {
    const { size, mtimeMs } = statSync(this.path);
    if (size !== this.size || mtimeMs !== this.whenOpened.mtimeMs) {
      throw new UserError(`${this.path} changed while it was being read. Try again once nothing is writing to it.`);
    }
  }

  private explained<T>(access: () => T): T {
    try {
      return access();
    } catch (error) {
      throw new UserError(`Cannot read ${this.path} (${messageOf(error)}). Check the path and its permissions.`);
    }
  }
}
