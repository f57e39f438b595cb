import { ExplainedError } from '../errors.ts';
import { notice } from '../progress.ts';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

export class Interrupted extends ExplainedError {
  constructor() {
    super('Stopped and saved. Run the same command to go on.');
  }
}

/** Turns Ctrl-C into an abort signal while it lives. Repeats are ignored: npm passes on a copy of each signal. */
export class Interruption implements Disposable {
  private readonly controller = new AbortController();
  readonly signal: AbortSignal = this.controller.signal;

  private readonly onSignal = (): void => {
    if (!this.signal.aborted) notice('Saving before stopping…');
    this.controller.abort(new Interrupted());
  };

  constructor() {
    for (const name of SIGNALS) process.on(name, this.onSignal);
  }

  [Symbol.dispose](): void {
    for (const name of SIGNALS) process.off(name, this.onSignal);
  }
}
