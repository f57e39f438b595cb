// A folder cannot be renamed over another, so for a moment the old one stands aside. Readers look there too.
import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const aside = (path: string): string => `${path}.old`;
const unfinished = (path: string): string => `${path}.partial`;
const remove = (path: string): void => rmSync(path, { recursive: true, force: true });

/** Where the latest complete version of a folder is, if there is one. */
export function findFolder(path: string): string | undefined {
  return [path, aside(path)].find((candidate) => existsSync(candidate));
}

/** Whenever the process dies, `findFolder` gives the whole old content or the whole new. */
export async function replaceFolder(path: string, fill: (folder: string) => Promise<void>): Promise<void> {
  settleFolder(path);
  const staging = unfinished(path);
  mkdirSync(staging);
  try {
    await fill(staging);
    for (const file of readdirSync(staging)) flush(join(staging, file));
    if (existsSync(path)) renameSync(path, aside(path));
    renameSync(staging, path);
  } finally {
    settleFolder(path);
  }
}

/** Finishes or undoes a replacement that was cut short. */
export function settleFolder(path: string): void {
  if (findFolder(path) === aside(path)) renameSync(aside(path), path);
  remove(aside(path));
  remove(unfinished(path));
}

export function removeFolder(path: string): void {
  settleFolder(path);
  remove(path);
}

function flush(file: string): void {
  const descriptor = openSync(file, 'r+');
  fsyncSync(descriptor);
  closeSync(descriptor);
}
