// The oneDNN in TensorFlow 2.20 points the stack at the heap during some products, so a signal that is handled at that
// moment overwrites other data (uxlfoundation/oneDNN issue 4845). Ctrl-C and resizing a terminal both send one.
import { createRequire } from 'node:module';
import { constants } from 'node:os';

const require = createRequire(import.meta.url);

const SIGNALS = ['INT', 'TERM', 'HUP', 'QUIT', 'WINCH', 'CHLD', 'ALRM', 'USR1', 'USR2'] as const;
// From Linux's signal.h.
const SIG_BLOCK = 0;
const SIGSET_BYTES = 128;

/** Keeps signals off this thread, and those that it starts later. Node's other threads take them, so listeners still run. */
export function divertSignals(): void {
  if (process.platform !== 'linux' || process.arch !== 'x64') return;
  const libc = (require('koffi') as typeof import('koffi')).load('libc.so.6');
  const addTo = libc.func('int sigaddset(void *set, int signal)');
  const set = Buffer.alloc(SIGSET_BYTES);
  for (const name of SIGNALS) addTo(set, constants.signals[`SIG${name}`]);
  libc.func('int sigprocmask(int how, void *set, void *earlier)')(SIG_BLOCK, set, null);
}
