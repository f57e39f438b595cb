import { setGlobalProxyFromEnv } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { ExplainedError, messageOf, UserError } from '../errors.ts';
import { notice } from '../progress.ts';

const RETRIES = 3;
/** The hub counts requests in windows of five minutes. A server that asks for a longer wait is not tried again. */
const MAX_WAIT_SECONDS = 310;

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
  readonly reason: string;
  /** How long the server has asked us to wait. */
  readonly waitSeconds: number;

  constructor(url: string, reason: string, waitSeconds = 0) {
    const remedy =
      waitSeconds > 0
        ? `Try again in ${waitSeconds} s.`
        : 'Check the connection and any proxy settings, then try again.';
    super(`Cannot fetch ${url}: ${reason}. ${remedy}`);
    this.reason = reason;
    this.waitSeconds = waitSeconds;
  }
}

/** Makes one request, which ends when `use` returns. `use` reads the content from `body`. */
export async function withResponse<Result>(
  request: HttpRequest,
  use: (response: Response, body: AsyncIterable<Uint8Array>) => Promise<Result> | Result,
): Promise<Result> {
  const { url, timeoutSeconds } = request;
  const controller = new AbortController();
  using silence = setTimeout(() => controller.abort(`no answer in ${timeoutSeconds} s`), timeoutSeconds * 1000);

  async function* readBody(response: Response): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunk of response.body ?? []) {
        silence.refresh();
        yield chunk;
      }
      silence.close();
    } catch (error) {
      throw new TransientError(url, `the transfer broke off (${findRootCause(error)})`);
    }
  }

  try {
    const response = await send(request, controller.signal);
    silence.refresh();
    if (response.status === 429 || response.status >= 500) {
      throw new TransientError(url, `the server answered ${response.status}`, readWaitSeconds(response));
    }
    return await use(response, readBody(response));
  } finally {
    controller.abort();
  }
}

/** Tries again after a transient failure, a few times and with growing pauses. */
export function withRetries<Result>(label: string, attempt: () => Promise<Result>): Promise<Result> {
  return pRetry(attempt, {
    retries: RETRIES,
    minTimeout: 500,
    shouldRetry: async ({ error }) => {
      if (!(error instanceof TransientError) || error.waitSeconds > MAX_WAIT_SECONDS) return false;
      notice(`${label}: ${error.reason}; trying again${error.waitSeconds > 0 ? ` in ${error.waitSeconds} s` : ''}`);
      await sleep(error.waitSeconds * 1000);
      return true;
    },
  });
}

function send({ url, method, redirect, ...request }: HttpRequest, signal: AbortSignal): Promise<Response> {
  // Sizes and ranges must count the file's own bytes, so no compression is accepted.
  const headers = { 'user-agent': 'raps-humset', 'accept-encoding': 'identity', ...request.headers };
  // `fetch` picks its proxy at once, so a program that imports this package gets its own settings back untouched.
  using _proxy = useProxyVariables();
  return fetch(url, { method, redirect, headers, signal }).catch((error) => {
    throw new TransientError(url, findRootCause(error));
  });
}

function useProxyVariables(): Disposable {
  try {
    return { [Symbol.dispose]: setGlobalProxyFromEnv() };
  } catch {
    const names = Object.keys(process.env).filter((name) => /^https?_proxy$/i.test(name));
    throw new UserError(`${names.join(' or ')} is not a proxy's URL. Write it as http://HOST:PORT.`);
  }
}

/** Every answer of the hub has `RateLimit: "resolvers";r=REQUESTS_LEFT;t=SECONDS_TO_RESET`, with `t` rounded down. */
function readWaitSeconds({ status, headers }: Response): number {
  const reset = status === 429 && headers.get('ratelimit')?.match(/;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)/);
  return reset ? Number(reset[1]) + 1 : Number(headers.get('retry-after')) || 0;
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
function findRootCause(error: unknown): string {
  if (error instanceof AggregateError) return findRootCause(error.errors[0]);
  return error instanceof Error && error.cause instanceof Error ? findRootCause(error.cause) : messageOf(error);
}
