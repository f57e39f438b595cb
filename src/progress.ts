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
  private readonly total: number;
  private readonly unit: string;
  private readonly doneBefore: number;
  private readonly bar?: SingleBar;
  private readonly startedAt = performance.now();
  private printedAt = this.startedAt;

  constructor(label: string, total: number, unit: string, doneBefore = 0) {
    this.label = label;
    this.total = total;
    this.unit = unit;
    this.doneBefore = doneBefore;
    if (!process.stderr.isTTY) return;
    this.bar = new SingleBar({ format: '{label} {bar} {status}', barsize: 20, clearOnComplete: true, linewrap: true });
    this.bar.start(total, doneBefore, { label, status: '' });
    barOnScreen = true;
  }

  update(done: number, detail = ''): void {
    const now = performance.now();
    const rate = (done - this.doneBefore) / ((now - this.startedAt) / 1000);
    const speed = rate > 0 ? `, ${Number(rate.toPrecision(3))}/s, ${clock((this.total - done) / rate)} left` : '';
    const status = `${done}/${this.total} ${this.unit}${speed}${detail && `, ${detail}`}`;
    if (this.bar) {
      this.bar.update(done, { status });
    } else if (now - this.printedAt >= SECONDS_BETWEEN_PLAIN_LINES * 1000) {
      this.printedAt = now;
      notice(`${this.label}: ${status}`);
    }
  }

  [Symbol.dispose](): void {
    this.bar?.stop();
    barOnScreen = false;
  }
}

export function clock(seconds: number): string {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  return `${hours}:${String(minutes).padStart(2, '0')}:${String(rest).padStart(2, '0')}`;
}
