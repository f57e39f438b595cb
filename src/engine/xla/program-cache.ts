// Compiled programs, kept in memory and on disk. Runs that start together compile each program once.
import { hash } from 'node:crypto';
import { existsSync, globSync, mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { writeFileSync } from 'atomically';
import { ifWritable } from '../../files.ts';
import { lockAndBlock } from '../../lock.ts';
import { cacheFolder } from '../../paths.ts';
import { notice } from '../../progress.ts';
import { Device, type Options, PjrtError, type Plugin, type Pointer } from './pjrt.ts';

const PROGRAMS_FOLDER = join(cacheFolder, 'programs');
const DAYS_KEPT = 90;

export class CachingDevice extends Device {
  private readonly loaded = new Map<string, Pointer>();
  /** All besides its text that a compiled program depends on. */
  private readonly target: string;

  /** `version` names the plugin's release. */
  constructor(plugin: Plugin, options: Options, version: string) {
    super(plugin, options);
    const processor = this.computeCapability ?? cpus()[0].model;
    this.target = JSON.stringify([version, this.platform, this.kind, processor, process.env.XLA_FLAGS]);
  }

  load(name: string, module: string): Pointer {
    const key = hash('sha256', this.target + module);
    return this.loaded.getOrInsertComputed(key, () => {
      const path = join(PROGRAMS_FOLDER, key);
      return this.readProgram(path) ?? this.compileOnce(name, module, path);
    });
  }

  private compileOnce(name: string, module: string, path: string): Pointer {
    using _lock = ifWritable(() => {
      mkdirSync(PROGRAMS_FOLDER, { recursive: true });
      return lockAndBlock(`${path}.lock`, () => notice(`Waiting for another run to compile ${name}.`));
    });
    const compiledMeanwhile = this.readProgram(path);
    if (compiledMeanwhile) return compiledMeanwhile;

    notice(`Compiling ${name}. This can take a minute, and later runs reuse it.`);
    const startedAt = performance.now();
    const executable = this.compile(module);
    notice(`Compiled ${name} in ${((performance.now() - startedAt) / 1000).toFixed(1)} s.`);
    if (!ifWritable(() => saveProgram(path, this.serialize(executable)))) {
      notice(`${PROGRAMS_FOLDER} cannot be written, so the next run will compile it again.`);
    }
    return executable;
  }

  /** A file that is damaged, or that the plugin refuses, counts as missing. */
  private readProgram(path: string): Pointer | undefined {
    if (!existsSync(path)) return undefined;
    const content = readFileSync(path);
    const [checksum, bytes] = [content.subarray(0, 32), content.subarray(32)];
    if (!checksum.equals(hash('sha256', bytes, 'buffer'))) return undefined;
    try {
      return this.deserialize(bytes);
    } catch (error) {
      if (error instanceof PjrtError && !error.isOutOfMemory) return undefined;
      throw error;
    }
  }
}

/** Also removes old programs, since each release and each new shape of batch leaves some behind. */
function saveProgram(path: string, bytes: Uint8Array): true {
  writeFileSync(path, Buffer.concat([hash('sha256', bytes, 'buffer'), bytes]));
  const cutoff = Date.now() - DAYS_KEPT * 86_400_000;
  for (const file of globSync('*', { cwd: PROGRAMS_FOLDER }).map((name) => join(PROGRAMS_FOLDER, name))) {
    if ((statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? cutoff) < cutoff) rmSync(file, { force: true });
  }
  return true;
}
