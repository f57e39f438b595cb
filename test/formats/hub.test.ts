import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { findEncoder } from '../../src/experiments/pretrained.ts';
import { loadTokenizer } from '../../src/formats/tokenizer.ts';
import { type ResolvedModel, resolveModel } from '../../src/hub/resolve-model.ts';
import { hubCacheFolder } from '../../src/hub/settings.ts';
import { type FakeHub, gitBlobId, isolate, notices, serve, sha256, startHub } from './loopback.ts';
import { failure, temporaryFolder } from './support.ts';

const ID = 'example/tiny';
const [FIRST, SECOND] = ['1'.repeat(40), '2'.repeat(40)];
const FILES = {
  'config.json': '{"model_type": "bert"}',
  'tokenizer_config.json': '{"do_lower_case": true}',
  'tokenizer.json': '{"model": {}}',
  'vocab.txt': '[PAD]\n',
  'model.safetensors': 'safetensors weights',
  'pytorch_model.bin': 'pickled weights',
};

let hub: FakeHub;

beforeEach(async () => {
  isolate();
  hub = await startHub(ID, FIRST, FILES);
});

function resolve(revision?: string): Promise<ResolvedModel> {
  return resolveModel(ID, { revision, weights: true });
}

function inCache(...parts: string[]): string {
  return join(hub.cache, 'models--example--tiny', ...parts);
}

function publishWithout(...names: string[]): void {
  hub.commits.set(FIRST, Object.fromEntries(Object.entries(FILES).filter(([name]) => !names.includes(name))));
}

function answerWith(status: number, headers: Record<string, string> = {}): void {
  hub.override = (_, response) => response.writeHead(status, headers).end();
}

const sentTo = ({ requests }: FakeHub['storage']): unknown[] => [
  ...new Set(requests.map(({ headers }) => headers.authorization)),
];

describe('a folder', () => {
  it('needs a config, and weights if they are asked for', async () => {
    const folder = temporaryFolder();
    const open = (path: string): Promise<ResolvedModel> => resolveModel(path, { weights: true });
    await expect(open(join(folder, 'absent'))).rejects.toMatchObject(failure(2, /no such model folder/));
    await expect(open(folder)).rejects.toMatchObject(failure(2, /has no config\.json/));
    writeFileSync(join(folder, 'config.json'), '{}');
    await expect(open(join(folder, 'config.json'))).rejects.toMatchObject(failure(2, /is a file/));
    await expect(open(folder)).rejects.toMatchObject(failure(2, /no model\.safetensors or pytorch_model\.bin/));
    expect(await resolveModel(folder, { weights: false })).toEqual({ folder });
    for (const name of ['pytorch_model.bin', 'model.safetensors']) {
      writeFileSync(join(folder, name), '');
      expect(await open(folder)).toEqual({ folder, weightsFile: join(folder, name) });
    }
    expect(hub.requests).toHaveLength(0);
  });
});

describe('a first download', () => {
  it("fills the cache in huggingface_hub's layout", async () => {
    const folder = inCache('snapshots', FIRST);
    expect(await resolve()).toEqual({ folder, revision: FIRST, weightsFile: join(folder, 'model.safetensors') });
    expect(Object.fromEntries(readdirSync(folder).map((name) => [name, readlinkSync(join(folder, name))]))).toEqual({
      'config.json': `../../blobs/${gitBlobId(FILES['config.json'])}`,
      'tokenizer_config.json': `../../blobs/${gitBlobId(FILES['tokenizer_config.json'])}`,
      'tokenizer.json': `../../blobs/${gitBlobId(FILES['tokenizer.json'])}`,
      'model.safetensors': `../../blobs/${sha256(FILES['model.safetensors'])}`,
    });
    expect(readFileSync(join(folder, 'model.safetensors'), 'utf8')).toBe(FILES['model.safetensors']);
    expect(readFileSync(inCache('refs', 'main'), 'utf8')).toBe(FIRST);
  });

  it('takes the older formats where the newer are absent, and remembers what is absent', async () => {
    const absent = [
      'config_sentence_transformers.json',
      'added_tokens.json',
      'model.safetensors',
      'model.safetensors.index.json',
      'tokenizer.json',
      'tokenizer_config.json',
    ];
    publishWithout(...absent);
    const { folder, weightsFile } = await resolve();
    expect(weightsFile).toBe(join(folder, 'pytorch_model.bin'));
    expect(readdirSync(folder).sort()).toEqual(['config.json', 'pytorch_model.bin', 'vocab.txt']);
    expect(readdirSync(inCache('.no_exist', FIRST)).sort()).toEqual(absent.toSorted());
    hub.requests.length = 0;
    await resolve(FIRST);
    expect(hub.requests).toHaveLength(0);
  });

  it('leaves the weights until they are asked for', async () => {
    expect((await resolveModel(ID, { weights: false })).weightsFile).toBeUndefined();
    expect(hub.storage.requests).toHaveLength(0);
    expect((await resolve()).weightsFile).toBe(inCache('snapshots', FIRST, 'model.safetensors'));
  });

  it('stays on one commit if the branch moves meanwhile', async () => {
    hub.commits.set(SECOND, { ...FILES, 'model.safetensors': 'newer weights' });
    hub.server.on('request', (request) => {
      if (request.method === 'GET') hub.main = SECOND;
    });
    const { folder, revision } = await resolve();
    expect([revision, readFileSync(join(folder, 'model.safetensors'), 'utf8')]).toEqual([FIRST, 'safetensors weights']);
  });

  it('waits out a busy hub', async () => {
    hub.override = (_, response) => {
      hub.override = undefined;
      response.writeHead(429).end();
    };
    expect((await resolve()).revision).toBe(FIRST);
  });

  it('waits until the rate limit is reset, and only if the limit was the cause', async () => {
    const limits = ['"resolvers";r=5;t=200', '"resolvers";r=0;t=0'];
    hub.override = (_, response) => {
      response.writeHead(429, { ratelimit: limits.shift() }).end();
      if (limits.length === 0) hub.override = undefined;
    };
    expect((await resolve()).revision).toBe(FIRST);
    expect(notices()).toMatch(/429; trying again\n.*429; trying again in 1 s\n/);
  });

  it('says when to come back, if that is a long time away', async () => {
    answerWith(429, { ratelimit: '"resolvers";r=0;t=3599' });
    await expect(resolve()).rejects.toMatchObject(failure(1, /429\. Try again in 3600 s/));
    expect(hub.requests).toHaveLength(1);
  });

  it("follows a mirror's absolute redirects, and keeps the token from the other host", async () => {
    const mirror = await serve(({ url = '' }, response) => {
      const location = url.startsWith('/moved') ? hub.url + url.slice('/moved'.length) : `${mirror.url}/moved${url}`;
      response.writeHead(308, { location }).end();
    });
    vi.stubEnv('HF_ENDPOINT', mirror.url);
    vi.stubEnv('HF_TOKEN', 'test-token');
    expect(readFileSync((await resolve()).weightsFile as string, 'utf8')).toBe(FILES['model.safetensors']);
    expect([sentTo(mirror), sentTo(hub)]).toEqual([['Bearer test-token'], [undefined]]);
  });

  it('gives tokens that were added to a vocabulary their ids', async () => {
    const vocabulary = { 'vocab.txt': '[UNK]\n[CLS]\n[SEP]\n', 'added_tokens.json': '{"covid": 3}' };
    hub.commits.set(FIRST, { 'config.json': '{}', ...vocabulary });
    expect(loadTokenizer((await resolveModel(ID, { weights: false })).folder).encode('covid')).toEqual([3]);
  });

  it('refuses an unsupported encoder with nothing but its config downloaded', async () => {
    hub.commits.set(FIRST, { ...FILES, 'config.json': '{"model_type": "deberta-v2"}' });
    const config = { model: ID, init: 'pretrained', max_length: 100 } as const;
    await expect(findEncoder(config, 0)).rejects.toMatchObject(failure(2, /model_type/));
    expect(readdirSync(inCache('snapshots', FIRST))).toEqual(['config.json']);
  });

  it('takes every shard of a sharded checkpoint, and is not whole without them', async () => {
    const shards = { 'model-1.safetensors': 'first', 'model-2.safetensors': 'second' };
    const index = JSON.stringify({ weight_map: { a: 'model-1.safetensors', b: 'model-2.safetensors' } });
    publishWithout('model.safetensors');
    hub.commits.set(FIRST, { ...hub.commits.get(FIRST), ...shards, 'model.safetensors.index.json': index });
    const { folder, weightsFile } = await resolve();
    expect(weightsFile).toBe(join(folder, 'model.safetensors.index.json'));
    expect(Object.keys(shards).map((name) => readFileSync(join(folder, name), 'utf8'))).toEqual(['first', 'second']);

    vi.stubEnv('HF_HUB_OFFLINE', '1');
    expect((await resolve()).weightsFile).toBe(weightsFile);
    rmSync(join(folder, 'model-2.safetensors'));
    await expect(resolve()).rejects.toMatchObject(failure(2, /lacks model-2\.safetensors/));
  });

  it('keeps nothing that fails its checksum', async () => {
    hub.storage.server
      .removeAllListeners('request')
      .on('request', (_, response) => response.end('SAFETENSORS WEIGHTS'));
    await expect(resolve()).rejects.toMatchObject(failure(1, /arrived damaged.*sha256/));
    expect(readdirSync(inCache('blobs'))).toHaveLength(3);
    expect(existsSync(inCache('refs', 'main'))).toBe(false);
  });

  it('is made once when two processes want it', async () => {
    let transfers = 0;
    hub.storage.server.removeAllListeners('request').on('request', async (_, response) => {
      transfers++;
      const lookUps = (): number =>
        hub.requests.filter(({ method, url }) => method === 'HEAD' && url?.endsWith('.safetensors')).length;
      await vi.waitUntil(() => lookUps() === 2, 60_000);
      await sleep(300);
      response.end(FILES['model.safetensors']);
    });
    const script = `
      import { resolveModel } from '${new URL('../../src/hub/resolve-model.ts', import.meta.url)}';
      console.log((await resolveModel('${ID}', { weights: true })).revision);`;
    const run = (): Promise<{ stdout: string }> =>
      promisify(execFile)(process.execPath, ['--input-type=module', '--eval', script]);
    const results = await Promise.all([run(), run()]);
    expect(results.map(({ stdout }) => stdout.trim())).toEqual([FIRST, FIRST]);
    expect(transfers).toBe(1);
  });
});

describe('a cached model', () => {
  let first: ResolvedModel;

  beforeEach(async () => {
    first = await resolve();
    hub.requests.length = 0;
  });

  it('needs no request when pinned to its commit, or in offline mode', async () => {
    expect(await resolve(FIRST)).toEqual(first);
    vi.stubEnv('HF_HUB_OFFLINE', 'true');
    expect(await resolve()).toEqual(first);
    await expect(resolve(SECOND)).rejects.toMatchObject(failure(2, /lacks config\.json.*HF_HUB_OFFLINE/));
    expect(hub.requests).toHaveLength(0);
  });

  it('follows its branch, and downloads only what changed', async () => {
    hub.commits.set(SECOND, { ...FILES, 'config.json': '{}' });
    hub.main = SECOND;
    const { folder, revision } = await resolve();
    expect([revision, readFileSync(inCache('refs', 'main'), 'utf8')]).toEqual([SECOND, SECOND]);
    expect(readFileSync(join(folder, 'config.json'), 'utf8')).toBe('{}');
    expect(hub.storage.requests).toHaveLength(1);
  });

  it.each([
    ['fails', () => answerWith(503)],
    ['refuses', () => answerWith(401)],
    ['hangs up', () => hub.server.prependListener('request', (request) => request.socket.destroy())],
    [
      'is silent',
      () => hub.server.removeAllListeners('request').on('request', (request) => hub.requests.push(request)),
    ],
  ])('is used, with a notice and no second try, when the hub %s', async (_, breakHub) => {
    vi.stubEnv('HF_HUB_ETAG_TIMEOUT', '1');
    breakHub();
    expect(await resolve()).toEqual(first);
    expect(hub.requests).toHaveLength(1);
    expect(notices()).toContain(`Using the cached ${ID}`);
  });
});

describe('a refusal', () => {
  it.each([
    [401, 'RepoNotFound', /no model example\/tiny that you can see \(401\).*set HF_TOKEN/],
    [404, 'RepoNotFound', /no model example\/tiny that you can see \(404\)/],
    [403, 'GatedRepo', /is gated \(403\)\. Accept its terms/],
    [403, '', /refused access to example\/tiny \(403\)/],
    [404, 'RevisionNotFound', /has no revision "main"/],
    [404, '', /no model example\/tiny with a config\.json at revision main/],
  ])('is explained and not retried: %i %s', async (status, code, message) => {
    answerWith(status, { 'x-error-code': code });
    await expect(resolve()).rejects.toMatchObject(failure(2, message));
    expect(hub.requests).toHaveLength(1);
  });

  it('names the files that a model lacks', async () => {
    publishWithout('model.safetensors', 'pytorch_model.bin');
    await expect(resolve()).rejects.toMatchObject(failure(2, /has no model\.safetensors or .*pytorch_model\.bin/));
  });

  it('recognises a server that is not a hub', async () => {
    answerWith(200);
    await expect(resolve()).rejects.toMatchObject(failure(1, /did not answer as the Hugging Face hub does/));
  });

  it('comes before any request for a malformed id or revision', async () => {
    for (const id of ['', 'models/bert/base', '../bert', 'my model']) {
      await expect(resolveModel(id, { weights: true })).rejects.toMatchObject(failure(2, /nor a hub id/));
    }
    await expect(resolve('../main')).rejects.toMatchObject(failure(2, /is not a revision/));
    expect(hub.requests).toHaveLength(0);
  });

  it('explains a cache that cannot be written', async () => {
    await resolveModel(ID, { revision: FIRST, weights: false });
    writeFileSync(inCache('refs'), 'a file where a folder belongs');
    await expect(resolve()).rejects.toMatchObject(failure(1, /Cannot save example\/tiny/));
  });
});

describe('the token', () => {
  it('goes to the hub, and not to the host that it redirects to', async () => {
    vi.stubEnv('HF_TOKEN', 'test-token');
    await resolve();
    expect([sentTo(hub), sentTo(hub.storage)]).toEqual([['Bearer test-token'], [undefined]]);
  });

  it('is read from the token file', async () => {
    writeFileSync(join(hub.cache, '..', 'token'), 'test-token\n');
    await resolve();
    expect(sentTo(hub)).toEqual(['Bearer test-token']);
  });

  it('is blamed, with its place, when the hub does not accept it', async () => {
    const file = join(hub.cache, '..', 'token');
    writeFileSync(file, 'test-token');
    answerWith(401, { 'x-error-message': 'Invalid credentials in Authorization header' });
    await expect(resolve()).rejects.toThrow(`does not accept the token in ${file} (401), which may have expired`);
  });

  it.each(['test-token', 'test-token\nsecond-line'])('is never quoted: %j', async (token) => {
    vi.stubEnv('HF_TOKEN', token);
    answerWith(401);
    await expect(resolve()).rejects.toMatchObject(failure(2, /^(?!.*test-token).*HF_TOKEN/s));
  });
});

it('finds the cache where Python does', () => {
  vi.stubEnv('HF_HOME', undefined);
  vi.stubEnv('XDG_CACHE_HOME', undefined);
  expect(hubCacheFolder()).toBe(join(homedir(), '.cache/huggingface/hub'));
  vi.stubEnv('XDG_CACHE_HOME', '/xdg');
  expect(hubCacheFolder()).toBe('/xdg/huggingface/hub');
  vi.stubEnv('HF_HOME', '~/hf');
  expect(hubCacheFolder()).toBe(join(homedir(), 'hf/hub'));
  vi.stubEnv('HF_HUB_CACHE', '$XDG_CACHE_HOME/models');
  expect(hubCacheFolder()).toBe('/xdg/models');
});
