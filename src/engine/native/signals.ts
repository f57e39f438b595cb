// The oneDNN in TensorFlow 2.20 points the stack at the heap during some products, so a signal that is handled at that
// moment overwrites other data (uxlfoundation/oneDNN issue 4845). Ctrl-C and resizing a terminal both send one.
import { constants } from 'node:os';
import { ffi } from '../ffi.ts';

const SIGNALS = ['INT', 'TERM', 'HUP', 'QUIT', 'WINCH', 'CHLD', 'ALRM', 'USR1', 'USR2'] as const;
// From Linux's signal.h.
const SIG_BLOCK = 0;
const SIGSET_BYTES = 128;

/** Keeps signals off this thread, and those that it starts later. Node's other threads take them, so listeners still run. */
export function divertSignals(): void {
  if (process.platform !== 'linux' || process.arch !== 'x64') return;
  const { sigaddset, sigprocmask } = ffi.dlopen('libc.so.6', {
    sigaddset: { arguments: ['buffer', 'int32'], return: 'int32' },
    sigprocmask: { arguments: ['int32', 'buffer', 'pointer'], return: 'int32' },
  }).functions;
  const set = Buffer.alloc(SIGSET_BYTES);
  for (const name of SIGNALS) sigaddset(set, constants.signals[`SIG${name}`]);
  sigprocmask(SIG_BLOCK, set, null);
}
