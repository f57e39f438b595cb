import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import type { Dispatcher, Response } from 'undici';
import { ExplainedError, messageOf, UserError } from '../errors.ts';
import { notice } from '../progress.ts';

const RETRIES = 3;
const MAX_RETRY_AFTER_SECONDS = 60;
const PROXY_VARIABLES = ['http_proxy', 'HTTP_PROXY', 'https_proxy', 'HTTPS_PROXY'];

export interface HttpRequest {
  url: string;
  method?: 'GET' | 'HEAD';
  /** `authorization` is dropped on a redirect to another origin, as the Fetch standard requires. */
  headers?: Record<string, string>;
  redirect?: 'follow' | 'manual';
  /** How long the server may stay silent. */
  timeoutSeconds: number;
}

/** A failure that may pass: no connection, a dropped one, or a busy server. */
export class TransientError extends ExplainedError {
  constructor(
    url: string,
    readonly reason: string,
    readonly retryAfterSeconds = 0,
  ) {
    super(`Cannot fetch ${url}: ${reason}. Check the connection and any proxy settings, then try again.`);
  }
}

/** Makes one request, and closes its connections when `use` is done with the response. */
export async function withResponse<T>(request: HttpRequest, use: (response: Response) => Promise<T> | T): Promise<T> {
  const dispatcher = await createDispatcher(request);
  try {
    const response = await send(request, dispatcher);
    if (response.status === 429 || response.status >= 500) {
      const retryAfter = Number(response.headers.get('retry-after')) || 0;
      throw new TransientError(request.url, `the server answered ${response.status}`, retryAfter);
    }
    return await use(response);
  } finally {
    await dispatcher.destroy();
  }
}

export async function* chunksOf(url: string, response: Response): AsyncGenerator<Uint8Array> {
  try {
    yield* response.body ?? [];
  } catch (error) {
    throw new TransientError(url, `the transfer broke off (${rootCause(error)})`);
  }
}

/** Tries again after a transient failure, a few times and with growing pauses. */
export function withRetries<T>(label: string, attempt: () => Promise<T>): Promise<T> {
  return pRetry(attempt, {
    retries: RETRIES,
    minTimeout: 500,
    shouldRetry: async ({ error }) => {
      if (!(error instanceof TransientError)) return false;
      notice(`${label}: ${error.reason}; trying again`);
      await sleep(Math.min(error.retryAfterSeconds, MAX_RETRY_AFTER_SECONDS) * 1000);
      return true;
    },
  });
}

async function send(request: HttpRequest, dispatcher: Dispatcher): Promise<Response> {
  const { fetch } = await import('undici');
  const { url, method, redirect, timeoutSeconds } = request;
  // Sizes and ranges must count the file's own bytes, so no compression is accepted.
  const headers = { 'user-agent': 'raps-humset', 'accept-encoding': 'identity', ...request.headers };
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(new Error(`no answer in ${timeoutSeconds} s`)), timeoutSeconds * 1000);
  try {
    return await fetch(url, { method, redirect, headers, dispatcher, signal: silence.signal });
  } catch (error) {
    throw new TransientError(url, rootCause(error));
  } finally {
    clearTimeout(timer);
  }
}

async function createDispatcher({ timeoutSeconds }: HttpRequest): Promise<Dispatcher> {
  const { Agent, EnvHttpProxyAgent } = await import('undici');
  const timeout = Math.ceil(timeoutSeconds * 1000);
  const options = { connect: { timeout }, headersTimeout: timeout, bodyTimeout: timeout };
  const proxyVariables = PROXY_VARIABLES.filter((name) => process.env[name]);
  // EnvHttpProxyAgent warns that it is experimental, so only those who have a proxy get it.
  if (proxyVariables.length === 0) return new Agent(options);
  try {
    return new EnvHttpProxyAgent(options);
  } catch {
    throw new UserError(`${proxyVariables.join(' or ')} is not a proxy's URL. Write it as http://HOST:PORT.`);
  }
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
function rootCause(error: unknown): string {
  if (error instanceof AggregateError) return rootCause(error.errors[0]);
  return error instanceof Error && error.cause instanceof Error ? rootCause(error.cause) : messageOf(error);
}
