import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { UserError } from '../errors.ts';

// The variables, their order and their defaults are those of Python's huggingface_hub.

const DEFAULT_TIMEOUT_SECONDS = 10;
/** A longer timeout would overflow Node's timers. */
const MAX_TIMEOUT_SECONDS = 86_400;

export function hubCacheFolder(): string {
  return pathFrom('HF_HUB_CACHE') ?? pathFrom('HUGGINGFACE_HUB_CACHE') ?? join(hubHome(), 'hub');
}

export function hubIsOffline(): boolean {
  return isTrue(process.env.HF_HUB_OFFLINE || process.env.TRANSFORMERS_OFFLINE);
}

export function hubEndpoint(): string {
  const endpoint = process.env.HF_ENDPOINT || 'https://huggingface.co';
  if (!URL.canParse(endpoint) || !/^https?:\/\/[^/@]+(\/|$)/.test(endpoint)) {
    throw new UserError('HF_ENDPOINT must be a URL such as https://huggingface.co, with no user name or password.');
  }
  return endpoint.replace(/\/+$/, '');
}

export function hubTimeoutSeconds(variable: 'HF_HUB_ETAG_TIMEOUT' | 'HF_HUB_DOWNLOAD_TIMEOUT'): number {
  const seconds = Number(process.env[variable]);
  return seconds > 0 ? Math.min(seconds, MAX_TIMEOUT_SECONDS) : DEFAULT_TIMEOUT_SECONDS;
}

export function hubAuthorization(): Record<string, string> {
  const token = readToken();
  return token ? { authorization: `Bearer ${token.secret}` } : {};
}

/** The user's token, and the variable or file that it came from. */
export function readToken(): { secret: string; source: string } | undefined {
  if (isTrue(process.env.HF_HUB_DISABLE_IMPLICIT_TOKEN)) return undefined;
  const variable = ['HF_TOKEN', 'HUGGING_FACE_HUB_TOKEN'].find((name) => process.env[name]?.trim());
  const source = variable ?? pathFrom('HF_TOKEN_PATH') ?? join(hubHome(), 'token');
  const secret = (variable ? process.env[variable] : existsSync(source) ? readFileSync(source, 'utf8') : '')?.trim();
  if (!secret) return undefined;
  // Checked here because the error for an invalid header would quote the token.
  if (/[^!-~]/.test(secret)) throw new UserError(`${source} has a character that no token has. Copy the token again.`);
  return { secret, source };
}

function hubHome(): string {
  return pathFrom('HF_HOME') ?? join(pathFrom('XDG_CACHE_HOME') ?? join(homedir(), '.cache'), 'huggingface');
}

/** Expands a leading `~` and any `$NAME`, which a Dockerfile or an env file leaves as written. */
function pathFrom(variable: string): string | undefined {
  const path = process.env[variable]
    ?.replace(/^~(?=$|[/\\])/, homedir)
    .replace(/\$(\w+)|\$\{(\w+)\}/g, (written, bare, braced) => process.env[bare ?? braced] ?? written);
  return path ? resolve(path) : undefined;
}

function isTrue(value = ''): boolean {
  return ['1', 'ON', 'YES', 'TRUE'].includes(value.toUpperCase());
}
