import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { join } from 'node:path';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { isDatasetReference } from '../../src/data/dataset-reference.ts';
import { fetchDataFile } from '../../src/data/datasets.ts';
import { download } from '../../src/hub/download.ts';
import { isolate, type Loopback, serve, startHub } from './loopback.ts';
import { failure, temporaryFolder } from './support.ts';

const CONTENT = '{"P1": ["name", "description"]}\n';
/** From `git hash-object`. */
const BLOB_ID = '6339a93e3208b201200f29d9aae135797d189aab';

const whole: RequestListener = (_, response) => response.end(CONTENT);
const corrupt: RequestListener = (_, response) => response.end(CONTENT.toUpperCase());
const stalled: RequestListener = (_, response) => {
  response.writeHead(200, { 'content-length': CONTENT.length }).write(CONTENT.slice(0, 10));
};
const dropped: RequestListener = (request, response) => {
  stalled(request, response);
  setTimeout(() => response.destroy(), 300);
};
const ranged: RequestListener = ({ headers }, response) => {
  const start = Number(headers.range?.match(/\d+/) ?? 0);
  if (start >= CONTENT.length) response.writeHead(416).end();
  else response.writeHead(start > 0 ? 206 : 200).end(CONTENT.slice(start));
};

function status(code: number, headers: Record<string, string> = {}): RequestListener {
  return (_, response) => response.writeHead(code, headers).end();
}

/** Gives these answers in turn, and then the last one again. */
function serveInTurn(...answers: RequestListener[]): Promise<Loopback> {
  let turn = 0;
  return serve((request, response) => answers[Math.min(turn++, answers.length - 1)](request, response));
}

let folder: string;

beforeEach(() => {
  isolate();
  folder = temporaryFolder();
});

async function fetchFewRel({ url }: Loopback, reference = 'fewrel:pid2name.json'): Promise<string> {
  const path = await fetchDataFile(reference, { baseUrl: url, blobIds: { 'pid2name.json': BLOB_ID }, folder });
  return readFileSync(path, 'utf8');
}

describe('FewRel', () => {
  it('is downloaded once, and then needs no server', async () => {
    const host = await serve(whole);
    expect(await Promise.all([fetchFewRel(host), fetchFewRel(host)])).toEqual([CONTENT, CONTENT]);
    expect(await fetchFewRel(host)).toBe(CONTENT);
    expect(host.requests.map(({ url }) => url)).toEqual(['/pid2name.json']);
  });

  it.each([
    ['corrupt', corrupt],
    ['truncated', ((_, response) => response.end(CONTENT.slice(0, 10))) satisfies RequestListener],
  ])('is discarded if %s, and fetched afresh next time', async (_, answer) => {
    const host = await serveInTurn(answer, whole);
    await expect(fetchFewRel(host)).rejects.toMatchObject(failure(1, new RegExp(`damaged.*instead of ${BLOB_ID}`)));
    expect(readdirSync(folder)).toEqual(['pid2name.json.lock']);
    expect(await fetchFewRel(host)).toBe(CONTENT);
  });

  it('lists its files when another is asked for', async () => {
    await expect(fetchFewRel(await serve(whole), 'fewrel:names.json')).rejects.toMatchObject(
      failure(2, /Use one of fewrel:pid2name\.json/),
    );
  });
});

describe('a download', () => {
  it.each([
    ['resumes', ranged],
    ['starts again if the server ignores ranges', whole],
  ])('%s after a dropped connection', async (_, answer) => {
    const host = await serveInTurn(dropped, answer);
    expect(await fetchFewRel(host)).toBe(CONTENT);
    expect(host.requests.map(({ headers }) => headers.range)).toEqual([undefined, 'bytes=10-']);
  });

  it.each([
    ['a good start', CONTENT.slice(0, 5), 1],
    ['the whole file', CONTENT, 1],
    ['a bad start', 'wrong', 2],
    ['too much', `${CONTENT}more`, 2],
  ])('recovers when a killed process left %s', async (_, left, requestCount) => {
    writeFileSync(join(folder, 'pid2name.json.partial'), left);
    const host = await serve(ranged);
    expect(await fetchFewRel(host)).toBe(CONTENT);
    expect(host.requests).toHaveLength(requestCount);
  });

  it('gives up on a stalled transfer and tries again', async () => {
    const { url } = await serveInTurn(stalled, whole);
    const destination = join(folder, 'file');
    await download({ label: 'file', request: { url, timeoutSeconds: 1 }, destination, lockFile: join(folder, 'lock') });
    expect(readFileSync(destination, 'utf8')).toBe(CONTENT);
  });

  it('waits as long as a busy server asks', async () => {
    const host = await serveInTurn(status(429, { 'retry-after': '1' }), whole);
    const start = performance.now();
    expect(await fetchFewRel(host)).toBe(CONTENT);
    expect(performance.now() - start).toBeGreaterThan(1000);
  });

  it.each([
    [500, 4],
    [429, 4],
    [404, 1],
  ])('fails on status %i after %i tries', async (code, tries) => {
    const host = await serve(status(code));
    await expect(fetchFewRel(host)).rejects.toMatchObject(failure(1, new RegExp(`pid2name.json.*answered ${code}`)));
    expect(host.requests).toHaveLength(tries);
  });

  it.each([
    ['', 1],
    ['127.0.0.1', 0],
  ])('honours HTTP_PROXY with NO_PROXY=%j', async (exceptions, proxiedCount) => {
    const [host, proxy] = [await serve(whole), await serve(whole)];
    vi.stubEnv('HTTP_PROXY', proxy.url);
    vi.stubEnv('NO_PROXY', exceptions);
    expect(await fetchFewRel(host)).toBe(CONTENT);
    expect([proxy.requests.length, host.requests.length]).toEqual([proxiedCount, 1 - proxiedCount]);
    await fetch(host.url);
    expect(proxy.requests, "the calling program's own requests").toHaveLength(proxiedCount);
  });

  it('explains a proxy setting that is not a URL', async () => {
    vi.stubEnv('HTTP_PROXY', 'not a url');
    await expect(fetchFewRel(await serve(whole))).rejects.toMatchObject(failure(2, /HTTP_PROXY is not a proxy's URL/));
  });
});

it('fetches HumSet 1.0.0 by exact name at the pinned revision, once', async () => {
  const commit = '0dcf8311cae5a45dee0ded3fea676a1551c1cd68';
  const files = { 'data/train.jsonl': 'version 1\n', 'data/train_1_1.jsonl': 'version 2\n' };
  const hub = await startHub('datasets/nlp-thedeep/humset', commit, files);
  const path = await fetchDataFile('humset:train.jsonl');
  expect(path).toBe(join(hub.cache, 'datasets--nlp-thedeep--humset', 'snapshots', commit, 'data', 'train.jsonl'));
  expect(readFileSync(path, 'utf8')).toBe('version 1\n');
  hub.requests.length = 0;
  expect(await fetchDataFile('humset:train.jsonl')).toBe(path);
  await expect(fetchDataFile('humset:train_1_1.jsonl')).rejects.toMatchObject(failure(2, /humset:validation\.jsonl/));
  expect(hub.requests).toHaveLength(0);
});

it.each(['train.json', '/data/fewrel:train_wiki.json', 'C:\\data\\train.jsonl'])('leaves %s as it is', async (path) => {
  expect(isDatasetReference(path)).toBe(false);
  expect(await fetchDataFile(path)).toBe(path);
});
