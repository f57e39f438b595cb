import { closeSync, openSync } from 'node:fs';
import { tryLock, waitForLock, waitForLockSync } from 'fs-native-extensions';

// The operating system holds these locks, so a killed process leaves no stale one behind.

/** Locks a file, or gives undefined if another process has. */
export function lockIfFree(path: string): Disposable | undefined {
  const descriptor = openSync(path, 'a');
  if (tryLock(descriptor)) return { [Symbol.dispose]: () => closeSync(descriptor) };
  closeSync(descriptor);
  return undefined;
}

/** Locks a file, calling `onWait` first if another process has it. */
export async function lockWhenFree(path: string, onWait: () => void): Promise<Disposable> {
  const descriptor = openSync(path, 'a');
  if (!tryLock(descriptor)) {
    onWait();
    await waitForLock(descriptor);
  }
  return { [Symbol.dispose]: () => closeSync(descriptor) };
}

/** As `lockWhenFree`, for code that cannot await. */
export function lockAndBlock(path: string, onWait: () => void): Disposable {
  const descriptor = openSync(path, 'a');
  if (!tryLock(descriptor)) {
    onWait();
    waitForLockSync(descriptor);
  }
  return { [Symbol.dispose]: () => closeSync(descriptor) };
}
