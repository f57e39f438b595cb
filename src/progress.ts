import { setImmediate } from 'node:timers/promises';
import { SingleBar } from 'cli-progress';

const SECONDS_BETWEEN_PLAIN_LINES = 30;
const CLEAR_LINE = '\r\x1b[K';
const SAVE_CURSOR = '\x1b7';

let barOnScreen = false;

/** Tells the user something on stderr, which keeps stdout for results. */
export function notice(message: string): void {
  // A bar that stops clears the line of the saved cursor, which must therefore move down with it.
  process.stderr.write(barOnScreen ? `${CLEAR_LINE}${message}\n${SAVE_CURSOR}` : `${message}\n`);
}

/** A bar with rate and time left on a terminal, and an occasional plain line elsewhere. Declare it with `using`. */
export class Progress implements Disposable {
  private readonly label: string;
  /** Undefined if it is not known in advance. */
  private readonly total: number | undefined;
  private readonly unit: string;
  private readonly doneBefore: number;
  private bar?: SingleBar;
  private readonly startedAt = performance.now();
  private printedAt = this.startedAt;

  constructor(label: string, total: number | undefined, unit: string, doneBefore = 0) {
    this.label = label;
    this.total = total;
    this.unit = unit;
    this.doneBefore = doneBefore;
  }

  update(done: number, detail = ''): void {
    const now = performance.now();
    if (process.stderr.isTTY) {
      this.bar ??= this.startBar();
      this.bar.update(done, { status: this.describe(done, now, detail) });
    } else if (now - this.printedAt >= SECONDS_BETWEEN_PLAIN_LINES * 1000) {
      this.printedAt = now;
      notice(`${this.label}: ${this.describe(done, now, detail)}`);
    }
  }

  /** The bar waits for the first update, since the work may begin with a download that has a bar of its own. */
  private startBar(): SingleBar {
    const format = this.total === undefined ? '{label} {status}' : '{label} {bar} {status}';
    const bar = new SingleBar({ format, barsize: 20, clearOnComplete: true, linewrap: true });
    bar.start(this.total ?? Infinity, this.doneBefore, { label: this.label, status: '' });
    barOnScreen = true;
    return bar;
  }

  private describe(done: number, now: number, detail: string): string {
    const { total, unit } = this;
    const rate = (done - this.doneBefore) / ((now - this.startedAt) / 1000);
    const count = `${done}${total === undefined ? '' : `/${total}`} ${unit}`;
    const speed = rate > 0 && `${Number(rate.toPrecision(3))}/s`;
    const timeLeft = rate > 0 && total !== undefined && `${clock((total - done) / rate)} left`;
    return [count, speed, timeLeft, detail].filter(Boolean).join(', ');
  }

  [Symbol.dispose](): void {
    if (!this.bar) return;
    this.bar.stop();
    barOnScreen = false;
  }
}

export function clock(seconds: number): string {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  return `${hours}:${String(minutes).padStart(2, '0')}:${String(rest).padStart(2, '0')}`;
}

/** Native calls block, so long work must give signal handlers a turn. Throws once `signal` is aborted. */
export async function yieldToSignals(signal?: AbortSignal): Promise<void> {
  await setImmediate();
  signal?.throwIfAborted();
}
