import { ExplainedError, UserError } from '../errors.ts';
import type { Checksum } from './download.ts';
import { withResponse } from './http.ts';
import { hubAuthorization, hubEndpoint, readToken } from './settings.ts';

const MAX_REDIRECTS = 5;

export interface Repository {
  kind: 'model' | 'dataset';
  id: string;
  /** A branch, a tag or a commit hash. */
  revision: string;
}

export interface RemoteFile {
  exists: true;
  commit: string;
  /** The name of the file's blob in the cache. */
  etag: string;
  size?: number;
  checksum?: Checksum;
}

export interface AbsentFile {
  exists: false;
  /** Set if the hub vouches that this commit lacks the file. A mirror may just not have it. */
  commit?: string;
}

export function isCommitHash(revision: string): boolean {
  return /^[0-9a-f]{40}$/.test(revision);
}

export function fileUrl({ kind, id, revision }: Repository, file: string): string {
  const prefix = kind === 'dataset' ? 'datasets/' : '';
  return `${hubEndpoint()}/${prefix}${id}/resolve/${encodeURIComponent(revision)}/${file}`;
}

/** Asks the hub about a file without downloading it. */
export async function lookUp(repo: Repository, file: string, timeoutSeconds: number): Promise<RemoteFile | AbsentFile> {
  const response = await head(fileUrl(repo, file), timeoutSeconds);
  if (response.status < 400) return describe(response);
  const code = response.headers.get('x-error-code');
  if (response.status !== 404 || code === 'RepoNotFound' || code === 'RevisionNotFound')
    throw explainRefusal(repo, response);
  return { exists: false, commit: readCommit(response) };
}

/** Follows redirects until an answer describes the file. The hub's redirect to a large file's host already does. */
async function head(url: string, timeoutSeconds: number, redirectsLeft = MAX_REDIRECTS): Promise<Response> {
  const headers = new URL(url).origin === new URL(hubEndpoint()).origin ? hubAuthorization() : {};
  const request = { url, method: 'HEAD', redirect: 'manual', headers, timeoutSeconds } as const;
  const response = await withResponse(request, (response) => response);
  const location = response.headers.get('location');
  const target = location && !response.ok && URL.parse(location, url);
  if (!target || response.headers.has('x-linked-etag') || redirectsLeft === 0) return response;
  return head(target.href, timeoutSeconds, redirectsLeft - 1);
}

function describe(response: Response): RemoteFile {
  const { headers } = response;
  const commit = readCommit(response);
  const etag = (headers.get('x-linked-etag') ?? headers.get('etag'))?.match(/^(?:W\/)?"?([\w-]+)"?$/)?.[1];
  if (!commit || !etag) {
    throw new ExplainedError(
      `${response.url} did not answer as the Hugging Face hub does. Check HF_ENDPOINT, and any proxy or firewall.`,
    );
  }
  const size = headers.get('x-linked-size') ?? (response.ok ? headers.get('content-length') : null);
  return { exists: true, commit, etag, size: size ? Number(size) : undefined, checksum: parseChecksum(etag) };
}

function readCommit({ headers }: Response): string | undefined {
  const commit = headers.get('x-repo-commit') ?? '';
  return isCommitHash(commit) ? commit : undefined;
}

/** The hub's ETag is a large file's SHA-256, and a small file's Git blob id. */
function parseChecksum(etag: string): Checksum | undefined {
  if (/^[0-9a-f]{64}$/.test(etag)) return { kind: 'sha256', hex: etag };
  return /^[0-9a-f]{40}$/.test(etag) ? { kind: 'git-blob', hex: etag } : undefined;
}

function explainRefusal({ kind, id, revision }: Repository, { status, headers }: Response): ExplainedError {
  const hub = hubEndpoint();
  const code = headers.get('x-error-code');
  const token = readToken();
  const tokenRemedy = token
    ? `check that the token in ${token.source} may read it`
    : 'set HF_TOKEN to a token that may read it';
  // The hub refuses a bad token even for a public model. With a good one, a missing model gives 404.
  if (token && status === 401) {
    return new UserError(
      `${hub} does not accept the token in ${token.source} (401), which may have expired or been revoked. ` +
        `Replace it, or remove it if ${id} is public.`,
    );
  }
  if (code === 'RevisionNotFound') {
    return new UserError(`${id} has no revision "${revision}" on ${hub}. Give a branch, a tag or a full commit hash.`);
  }
  if (code === 'GatedRepo') {
    return new UserError(`${id} is gated (${status}). Accept its terms on ${hub}, and ${tokenRemedy}.`);
  }
  if (status === 401 || status === 404) {
    return new UserError(
      `${hub} has no ${kind} ${id} that you can see (${status}). Check the spelling; if it is private, ${tokenRemedy}.`,
    );
  }
  if (status === 403) {
    return new UserError(`${hub} refused access to ${id} (403). Check any proxy or mirror, or ${tokenRemedy}.`);
  }
  return new ExplainedError(`${hub} answered ${status} when asked for ${id}. Check HF_ENDPOINT and any proxy.`);
}
