import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { findFolder, removeFolder, replaceFolder, settleFolder } from '../../src/training/atomic-folder.ts';
import { scratchFolder } from '../support/cli.ts';

const scratch = scratchFolder();
const writeVersion = (folder: string, version: string): void => writeFileSync(join(folder, 'version'), version);
const versionAt = (path: string): string => readFileSync(join(findFolder(path) ?? path, 'version'), 'utf8');

/** The path of `best`, among folders that hold the given versions. */
function layOut(versions: Record<string, string>): string {
  const parent = mkdtempSync(scratch('run-'));
  for (const [name, version] of Object.entries(versions)) {
    mkdirSync(join(parent, name));
    writeVersion(join(parent, name), version);
  }
  return join(parent, 'best');
}

test.each([
  ['while filling', { best: 'old', 'best.partial': 'half' }, 'old'],
  ['between the renames', { 'best.old': 'old', 'best.partial': 'new' }, 'old'],
  ['before clearing up', { 'best.old': 'old', best: 'new' }, 'new'],
])('a crash %s leaves a whole version', async (_, versions, expected) => {
  const path = layOut(versions);
  expect(versionAt(path)).toBe(expected);
  settleFolder(path);
  expect([readdirSync(dirname(path)), versionAt(path)]).toEqual([['best'], expected]);

  const replaced = layOut(versions);
  await replaceFolder(replaced, async (folder) => writeVersion(folder, 'newer'));
  expect([readdirSync(dirname(replaced)), versionAt(replaced)]).toEqual([['best'], 'newer']);

  const removed = layOut(versions);
  removeFolder(removed);
  expect(readdirSync(dirname(removed))).toEqual([]);
});

test('a half-written first version does not count', () => {
  expect(findFolder(layOut({ 'best.partial': 'half' }))).toBeUndefined();
});

test('a failure while filling keeps the old version', async () => {
  const path = layOut({ best: 'old' });
  const fill = async (folder: string): Promise<void> => {
    writeVersion(folder, 'half');
    throw new Error('disk full');
  };
  await expect(replaceFolder(path, fill)).rejects.toThrow('disk full');
  expect([readdirSync(dirname(path)), versionAt(path)]).toEqual([['best'], 'old']);
});
