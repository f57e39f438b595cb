import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

// In the oneDNN of TensorFlow 2.20, a signal during a product overwrote the heap (uxlfoundation/oneDNN issue 4845).
test('signals during matrix products harm nothing, reach their listeners, and still stop child processes', async () => {
  const script = join(import.meta.dirname, '../support/signalled-products.ts');
  // With one thread, every product runs on the thread that signals are sent to.
  const env = { ...process.env, TF_NUM_INTRAOP_THREADS: '1' };
  const { stdout } = await promisify(execFile)(process.execPath, [script], { env });
  expect(JSON.parse(stdout)).toEqual({ heard: ['SIGINT', 'SIGTERM', 'SIGWINCH'], products: [768], signal: 'SIGTERM' });
});
