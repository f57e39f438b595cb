// Python wheels are how Google and NVIDIA publish their native libraries. No Python code in them is run.
import { createWriteStream, existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { openPromise as openZip } from 'yauzl';
import { notice } from '../../progress.ts';
import { DownloadError, PYTHON, run, type Workshop } from './workshop.ts';

export interface Wheel {
  /** The name and version, as pip takes them: `tensorflow==2.22.1`. */
  requirement: string;
  /** The paths to unpack. Each keeps its place inside the wheel. */
  files: RegExp[];
}

const MACHINE = process.arch === 'x64' ? 'x86_64' : 'aarch64';
const PLATFORM_TAGS =
  process.platform === 'darwin'
    ? ['macosx_12_0_arm64']
    : ['manylinux_2_27', 'manylinux_2_25', 'manylinux2014'].map((glibc) => `${glibc}_${MACHINE}`);

/** Gives the wheel's file in the `downloads` folder, where an earlier attempt may have left it. */
export async function downloadWheel(workshop: Workshop, requirement: string, downloads: string): Promise<string> {
  const folder = join(downloads, requirement);
  if (!existsSync(folder)) {
    notice(`  downloading ${requirement}`);
    const unfinished = await mkdtemp(join(workshop.scratch, 'wheel-'));
    const pip = [PYTHON, '-m', 'pip', 'download', '--no-deps', '--no-cache-dir', '--no-input', '--retries=2'];
    // Naming a Python version and platform makes the choice of wheel independent of the user's Python.
    const python = ['--only-binary=:all:', '--implementation=cp', '--python-version=3.12', '--abi=cp312'];
    const platforms = PLATFORM_TAGS.map((tag) => `--platform=${tag}`);
    await run(
      workshop,
      [...pip, ...python, ...platforms, '--dest', unfinished, requirement],
      `pip could not download ${requirement}`,
      DownloadError,
    );
    await mkdir(downloads, { recursive: true });
    await rename(unfinished, folder);
  }
  const [name] = await readdir(folder);
  return join(folder, name);
}

export async function unpackWheel(path: string, files: RegExp[], folder: string): Promise<void> {
  const zip = await openZip(path);
  for await (const entry of zip.eachEntry()) {
    if (entry.fileName.endsWith('/') || !files.some((pattern) => pattern.test(entry.fileName))) continue;
    const destination = join(folder, entry.fileName);
    await mkdir(dirname(destination), { recursive: true });
    await pipeline(await zip.openReadStreamPromise(entry), createWriteStream(destination, { mode: 0o755 }));
  }
}
