import type { Dispatcher } from 'undici';
import { getErrorMessage, ParleyError } from '../../protocol/errors.ts';
import { isIdleTooLong } from '../../util/idle-sockets.ts';
import { sleep } from '../../util/sleep.ts';
import { parseErrorResponse } from '../error-responses.ts';
import { type RetryOptions, sendWithRetries } from './retry.ts';

export interface HttpRequest {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body?: string;
}

/** Returns all the headers to send. It is called for each attempt. */
export interface Signer {
  (request: HttpRequest): Promise<Record<string, string>>;
  /** Takes the server's time from a 403 response. Returns whether the request was signed with a skewed time. */
  correctClock?(requestHeaders: Record<string, string>, responseHeaders: Record<string, unknown>): boolean;
}

export interface TransportOptions extends Pick<RetryOptions, 'retries'> {
  sign?: Signer;
  /** How long one attempt waits for a response, in addition to a receive's `wait`. Default: 35 s. */
  timeoutMs?: number;
}

export interface TransportRequest extends HttpRequest, Omit<RetryOptions, 'retries'> {
  waitMs?: number;
  /** `signal` only prevents further attempts. The current one runs until it has its response. */
  keepsConnection?: boolean;
}

/** Network error codes which guarantee that the request was not sent. */
const NEVER_SENT_CODES = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

/** Far above any response of a broker. Without a limit, a wrong URL could exhaust memory. */
const MAX_RESPONSE_BYTES = 64 * 1024 * 1024;

type Undici = typeof import('undici').default;

// Loaded on first use: a pushed handler imports the library and never makes a call.
let undici: Undici | undefined;
let agent: Dispatcher | undefined;
let lastUsedAt = 0;

/**
 * Resolves with the body of a successful response. It never follows a redirect, which would forward a signed request.
 */
export function sendRequest(request: TransportRequest, options: TransportOptions): Promise<string> {
  const { repeatable, signal, retryStatus } = request;
  const retryOptions = { repeatable, signal, retryStatus, retries: options.retries };
  return sendWithRetries(() => sendAttempt(request, options), retryOptions, { sleep, random: Math.random });
}

/** Replaces the agent after an idle period. The old one completes its requests before it closes. */
function getAgent({ Agent }: Undici): Dispatcher {
  if (!agent || isIdleTooLong(lastUsedAt)) {
    agent?.close().catch(() => {});
    agent = new Agent({ maxResponseSize: MAX_RESPONSE_BYTES });
  }
  lastUsedAt = Date.now();
  return agent;
}

/** A credential chain that has no credentials is a permanent error. Any other failure of a provider is transient. */
async function signRequest(sign: Signer, request: HttpRequest): Promise<Record<string, string>> {
  try {
    return await sign(request);
  } catch (cause) {
    const code = (cause as Error | undefined)?.name === 'CredentialsProviderError' ? 'forbidden' : 'unavailable';
    throw new ParleyError(code, `The request could not be signed: ${getErrorMessage(cause)}`, {
      cause,
      mayHaveApplied: false,
    });
  }
}

async function sendAttempt(
  request: TransportRequest,
  options: TransportOptions,
  isClockCorrected = false,
): Promise<string> {
  const { sign, timeoutMs = 35_000 } = options;
  const { method, url, body, signal } = request;
  const headers = sign
    ? await signRequest(sign, { method, url, headers: { ...request.headers }, body })
    : request.headers;
  undici ??= (await import('undici')).default;
  if (signal?.aborted) {
    const detail = `The call to ${url.origin} was aborted before it was sent.`;
    throw new ParleyError('unavailable', detail, { cause: signal.reason, mayHaveApplied: false });
  }
  let status: number;
  let text: string;
  let isSkewed: boolean | undefined;
  try {
    const response = await getAgent(undici).request({
      origin: url.origin,
      path: url.pathname + url.search,
      method,
      headers,
      body,
      signal: request.keepsConnection ? undefined : signal,
      headersTimeout: timeoutMs + (request.waitMs ?? 0),
      bodyTimeout: timeoutMs,
    });
    status = response.statusCode;
    isSkewed = status === 403 && sign?.correctClock?.(headers, response.headers);
    text = await response.body.text();
    lastUsedAt = Date.now();
  } catch (cause) {
    const detail = `No response came from ${url.origin}: ${getErrorMessage(cause)}.`;
    throw new ParleyError('unavailable', detail, { cause, mayHaveApplied: !wasNeverSent(cause) });
  }
  // A rejected request was not applied, so any call can be repeated, even with `retries: 0`.
  if (isSkewed && !isClockCorrected) return sendAttempt(request, options, true);
  if (status >= 300) throw parseErrorResponse(status, text);
  return text;
}

function wasNeverSent(error: unknown): boolean {
  return NEVER_SENT_CODES.includes((error as NodeJS.ErrnoException | undefined)?.code ?? '');
}
