import { randomUUID } from 'node:crypto';
import { addAbortListener } from 'node:events';
import type { AdminApi } from '../../protocol/admin-api.ts';
import type { BrokerApi, TransactOptions } from '../../protocol/broker-api.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import { limits } from '../../protocol/limits.ts';
import { isEmbeddedHostUrl } from '../../util/loopback.ts';
import { createRequestSizeError } from '../error-responses.ts';
import { encodeIdempotencyKey, getContentType, INTERRUPT_PATH, WAIT_ID_HEADER } from '../headers.ts';
import { withRollbackOnAbort } from '../release-on-abort.ts';
import { adminRoutes } from '../routes/admin-routes.ts';
import { brokerRoutes } from '../routes/broker-routes.ts';
import { getWaitMs, isPlainSegment, isRepeatable, type Route } from '../routes/route.ts';
import { parseResponse, serializeRequest } from '../serialization.ts';
import { sendRequest, type TransportOptions, type TransportRequest } from './transport.ts';

export type { HttpRequest, Signer } from './transport.ts';

export interface HttpClientOptions extends TransportOptions {
  /** The broker's address, with its stage if it has one. */
  url: string;
}

/** Both of the broker's interfaces, over HTTP. */
export function createHttpClient(options: HttpClientOptions): { api: BrokerApi; admin: AdminApi } {
  const base = parseBaseUrl(options.url);
  const isEmbeddedHost = isEmbeddedHostUrl(base);

  /** A receive never closes its connection, since its response may hold a lock. It asks an embedded host to respond. */
  async function sendReceiveRequest(request: TransportRequest): Promise<string> {
    const { signal } = request;
    if (!signal || !isEmbeddedHost) return sendRequest({ ...request, keepsConnection: true }, options);
    const waitId = { [WAIT_ID_HEADER]: randomUUID() };
    const interrupt = { method: 'POST', url: new URL(INTERRUPT_PATH, base), headers: waitId, repeatable: false };
    // If the interrupt fails, the receive ends when its `wait` does.
    const onAbort = (): void => void sendRequest(interrupt, { retries: 0 }).catch(() => {});
    using _ = addAbortListener(signal, onAbort);
    return await sendRequest(
      { ...request, headers: { ...request.headers, ...waitId }, keepsConnection: true },
      options,
    );
  }

  const createMethod =
    (route: Route) =>
    async (...args: unknown[]): Promise<unknown> => {
      const request = buildRequest(route, args, base);
      const text = await (route.polls ? sendReceiveRequest(request) : sendRequest(request, options));
      if (!route.response || (route.polls && text === '')) return undefined;
      try {
        return parseResponse(route, text);
      } catch (cause) {
        const detail = `The response from ${base.origin} is not Parley's: ${quoteText(text)}. Check the broker's URL.`;
        throw new ParleyError('unavailable', detail, { cause });
      }
    };
  const createMethods = <Api>(routes: Record<keyof Api, Route>): Api =>
    Object.fromEntries(Object.entries<Route>(routes).map(([name, route]) => [name, createMethod(route)])) as Api;

  return {
    api: withRollbackOnAbort(createMethods<BrokerApi>(brokerRoutes)),
    admin: createMethods<AdminApi>(adminRoutes),
  };
}

export function parseBaseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.search && !url.username) return url;
  const example = '"http://127.0.0.1:4022" or "https://abc123.execute-api.eu-west-1.amazonaws.com"';
  throw new ParleyError('invalid_request', `${quoteText(String(text))} is not a broker's URL, such as ${example}.`);
}

function buildRequest(route: Route, args: unknown[], base: URL): TransportRequest {
  let path = route.path;
  const query: Record<string, unknown> = {};
  let content: unknown;
  let options: TransactOptions = {};
  route.args.forEach((argument, index) => {
    const value = args[index];
    if (argument === 'body') content = value;
    else if (argument === 'query') Object.assign(query, value);
    else if (argument === 'options') options = value ?? {};
    else if (argument.startsWith('?')) query[argument.slice(1)] = value;
    else path = path.replace(argument, toPathSegment(argument, value));
  });

  const url = new URL(base.pathname.replace(/\/+$/, '') + path + formatQueryString(query), base);
  const body = content === undefined ? undefined : serializeRequest(route, content);
  if (body && Buffer.byteLength(body) > (route.maxBytes ?? limits.requestBytes))
    throw createRequestSizeError(route.maxBytes);
  const headers = {
    host: url.host,
    accept: 'application/json',
    ...(body && { 'content-type': getContentType(body) }),
    ...buildOptionHeaders(options),
  };
  const waitMs = getWaitMs(route, content);
  return {
    method: route.method,
    url,
    headers,
    body,
    repeatable: isRepeatable(route, options),
    waitMs,
    signal: options.signal,
    retryStatus: options.retryStatus,
  };
}

function toPathSegment(argument: string, value: unknown): string {
  const text = typeof value === 'number' ? String(value) : value;
  if (typeof text === 'string' && isPlainSegment(text)) return text;
  const rule = 'use letters, digits, "_", "." or "-", starting with a letter or digit';
  throw new ParleyError(
    'invalid_request',
    `The ${argument.slice(1, -1)} ${quoteText(String(text))} is not valid: ${rule}.`,
  );
}

function formatQueryString(query: Record<string, unknown>): string {
  const pairs = Object.entries(query).flatMap(([name, value]) => {
    if (value === undefined) return [];
    const text = String(value);
    if (!text.isWellFormed()) throw new ParleyError('invalid_request', `The ${name} has half of a surrogate pair.`);
    // Not URLSearchParams: it writes a space as "+", which a signature check may read as a plus sign.
    return `${encodeURIComponent(name)}=${encodeURIComponent(text)}`;
  });
  return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}

function buildOptionHeaders({ writes, idempotencyKey, traceparent }: TransactOptions): Record<string, string> {
  if (writes?.length) {
    const remedy = 'Connect with "parley-broker/direct", and read in pull mode or as a worker.';
    throw new ParleyError('invalid_request', `Your own DynamoDB writes cannot join a transaction over HTTP. ${remedy}`);
  }
  return {
    ...(idempotencyKey !== undefined && { 'idempotency-key': encodeIdempotencyKey(idempotencyKey) }),
    ...(traceparent && /^[!-~]{1,512}$/.test(traceparent) && { traceparent }),
  };
}
