import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { temporaryFolder } from './support.ts';

export interface Loopback {
  url: string;
  server: Server;
  requests: IncomingMessage[];
}

export interface FakeHub extends Loopback {
  cache: string;
  /** The host that large files are redirected to. */
  storage: Loopback;
  /** The files of each commit. */
  commits: Map<string, Record<string, string>>;
  main: string;
  /** Answers in the hub's place while it is set. */
  override?: RequestListener;
}

export async function serve(listener: RequestListener): Promise<Loopback> {
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) => {
    requests.push(request);
    listener(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, server, requests };
}

/** Hides the user's hub and proxy settings, and the notices, for one test. */
export function isolate(): void {
  const settings = Object.keys(process.env).filter((name) => /^(HF_|HUGGING|TRANSFORMERS_)|_proxy$/i.test(name));
  for (const name of settings) vi.stubEnv(name, undefined);
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    stderr.mockRestore();
  });
}

export function notices(): string {
  return vi.mocked(process.stderr.write).mock.calls.join('');
}

export function sha256(content: string): string {
  return createHash('sha256').update(content).digest('hex');
}

export function gitBlobId(content: string): string {
  return createHash('sha1')
    .update(`blob ${Buffer.byteLength(content)}\0${content}`)
    .digest('hex');
}

/** Serves one repository as the hub does, and points the hub settings at it and at an empty cache. */
export async function startHub(repository: string, commit: string, files: Record<string, string>): Promise<FakeHub> {
  const storage = await serve((request, response) => {
    const contents = [...hub.commits.values()].flatMap(Object.values);
    response.end(contents.find((content) => request.url === `/${sha256(content)}`));
  });
  const loopback = await serve((request, response) =>
    hub.override ? hub.override(request, response) : answer(hub, repository, request.url ?? '', response),
  );
  const home = temporaryFolder();
  const hub: FakeHub = {
    ...loopback,
    storage,
    cache: join(home, 'hub'),
    commits: new Map([[commit, files]]),
    main: commit,
  };
  vi.stubEnv('HF_HOME', home);
  vi.stubEnv('HF_ENDPOINT', hub.url);
  return hub;
}

function answer(hub: FakeHub, repository: string, url: string, response: ServerResponse): ServerResponse {
  const [, redirected, id, revision, name] = url.match(/^(\/resolve-cache)?\/(.+)\/resolve\/([^/]+)\/(.+)$/) ?? [];
  if (id !== repository) return response.writeHead(401, { 'x-error-code': 'RepoNotFound' }).end();
  const commit = revision === 'main' ? hub.main : revision;
  const files = hub.commits.get(commit);
  if (!files) return response.writeHead(404, { 'x-error-code': 'RevisionNotFound' }).end();
  response.setHeader('x-repo-commit', commit);
  const content = files[name];
  if (content === undefined) return response.writeHead(404, { 'x-error-code': 'EntryNotFound' }).end();
  const size = Buffer.byteLength(content);
  if (/\.(safetensors|bin|jsonl)$/.test(name)) {
    const location = `${hub.storage.url}/${sha256(content)}`;
    return response.writeHead(302, { location, 'x-linked-etag': `"${sha256(content)}"`, 'x-linked-size': size }).end();
  }
  if (!redirected) return response.writeHead(307, { location: `/resolve-cache${url}`, 'content-length': 0 }).end();
  return response.writeHead(200, { etag: `W/"${gitBlobId(content)}"`, 'content-length': size }).end(content);
}
