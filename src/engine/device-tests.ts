// Whether a device works and how fast, found once and then remembered.
import { execFile } from 'node:child_process';
import { hash } from 'node:crypto';
import { existsSync, mkdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { extname, join } from 'node:path';
import { promisify } from 'node:util';
import { ifWritable, readJson, writeJson } from '../files.ts';
import { cacheFolder, packageVersion } from '../paths.ts';
import type { DeviceName } from './device-choice.ts';

export type DeviceTest = { seconds: number; problem?: never } | { seconds?: never; problem: string };

const FOLDER = join(cacheFolder, 'devices');
const SCRIPT = join(import.meta.dirname, `speed-test${extname(import.meta.filename)}`);
const TIMEOUT_SECONDS = 120;

/** `hardware` says what is tested, so that a new card or driver is tested again. A failure is not remembered. */
export async function testDevice(name: DeviceName, compile: boolean, hardware: unknown): Promise<DeviceTest> {
  const key = JSON.stringify([packageVersion, name, compile, hardware, cpus()[0].model, cpus().length]);
  const path = join(FOLDER, `${hash('sha256', key)}.json`);
  if (existsSync(path)) return readJson(path);
  let seconds: number;
  try {
    const options = { timeout: TIMEOUT_SECONDS * 1000 };
    seconds = Number((await promisify(execFile)(process.execPath, [SCRIPT, name, String(compile)], options)).stdout);
  } catch (error) {
    return { problem: /^\w*Error: (.*?)\.?$/m.exec((error as { stderr: string }).stderr)?.[1] ?? 'it crashed or hung' };
  }
  ifWritable(() => {
    mkdirSync(FOLDER, { recursive: true });
    writeJson(path, { seconds });
  });
  return { seconds };
}
