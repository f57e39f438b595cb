import { createHash } from 'node:crypto';
import { createReadStream, existsSync, mkdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { ExplainedError } from '../errors.ts';
import { lockWhenFree } from '../lock.ts';
import { notice, Progress } from '../progress.ts';
import { type HttpRequest, TransientError, withResponse, withRetries } from './http.ts';

export interface Checksum {
  /** A Git blob id is the SHA-1 of a short header and the content. */
  kind: 'sha256' | 'git-blob';
  hex: string;
}

export interface Download {
  /** What messages call the file. */
  label: string;
  request: HttpRequest;
  destination: string;
  lockFile: string;
  size?: number;
  checksum?: Checksum;
}

/**
 * Fetches a file unless it is already there. It appears only once it is whole and verified.
 * A broken transfer is resumed, and of several processes that want the file, one fetches it.
 */
export async function download(job: Download): Promise<void> {
  if (existsSync(job.destination)) return;
  try {
    for (const path of [job.destination, job.lockFile]) mkdirSync(dirname(path), { recursive: true });
    using _lock = await lockWhenFree(job.lockFile, () => notice(`Waiting for another download of ${job.label}`));
    if (existsSync(job.destination)) return;
    notice(`Downloading ${job.label}`);
    await withRetries(job.label, () => attempt(job));
  } catch (error) {
    throw explainedIfFileError(job.label, error);
  }
}

/** Explains a full disk or a read-only folder to the user. Any other error is given back as it is. */
export function explainedIfFileError(label: string, error: unknown): unknown {
  if (!(error instanceof Error && 'syscall' in error)) return error;
  return new ExplainedError(`Cannot save ${label} (${error.message}). Check the folder's space and permissions.`);
}

async function attempt(job: Download): Promise<void> {
  // Not Python's ".incomplete": on Linux its locks and these do not exclude each other.
  const partial = `${job.destination}.partial`;
  // Resume only if a checksum can confirm that the old and new parts are of the same file.
  const kept = job.checksum && existsSync(partial) ? statSync(partial).size : 0;
  await transfer(job, partial, kept);
  const flaw = await findFlaw(job, partial);
  if (flaw) {
    rmSync(partial);
    if (kept > 0) throw new TransientError(job.request.url, flaw);
    throw new ExplainedError(
      `${job.request.url} arrived damaged and was discarded: ${flaw}. Try again, and check any proxy or mirror.`,
    );
  }
  renameSync(partial, job.destination);
}

function transfer(job: Download, partial: string, kept: number): Promise<void> {
  const { url, headers } = job.request;
  const request = kept > 0 ? { ...job.request, headers: { ...headers, range: `bytes=${kept}-` } } : job.request;
  return withResponse(request, async (response, body) => {
    if (response.status === 200) return save(job, response, body, partial, 0);
    if (response.status === 206) return save(job, response, body, partial, kept);
    const nothingLeftToSend = response.status === 416 && kept > 0;
    if (nothingLeftToSend) return;
    const remedy = response.status === 404 ? 'The file is not there' : 'Access was refused';
    throw new ExplainedError(
      `Cannot fetch ${url}: the server answered ${response.status}. ${remedy}; check any proxy or mirror.`,
    );
  });
}

async function save(
  job: Download,
  response: Response,
  body: AsyncIterable<Uint8Array>,
  partial: string,
  start: number,
): Promise<void> {
  const total = job.size ?? start + Number(response.headers.get('content-length'));
  using progress = total > start ? new Progress(job.label, megabytes(total), 'MB', megabytes(start)) : undefined;
  const file = await open(partial, start > 0 ? 'a' : 'w');
  try {
    let done = start;
    for await (const chunk of body) {
      await file.appendFile(chunk);
      done += chunk.length;
      progress?.update(megabytes(done));
    }
    if (done < total) throw new TransientError(job.request.url, `only ${done} of ${total} bytes arrived`);
    await file.sync();
  } finally {
    await file.close();
  }
}

async function findFlaw({ size, checksum }: Download, path: string): Promise<string | undefined> {
  const actualSize = statSync(path).size;
  if (size !== undefined && actualSize !== size) return `it has ${actualSize} bytes instead of ${size}`;
  if (!checksum) return undefined;
  const hash = checksum.kind === 'sha256' ? createHash('sha256') : createHash('sha1').update(`blob ${actualSize}\0`);
  for await (const chunk of createReadStream(path, { highWaterMark: 2 ** 20 })) hash.update(chunk);
  const actual = hash.digest('hex');
  return actual === checksum.hex ? undefined : `its ${checksum.kind} checksum is ${actual} instead of ${checksum.hex}`;
}

function megabytes(bytes: number): number {
  return Math.ceil(bytes / 1e6);
}
