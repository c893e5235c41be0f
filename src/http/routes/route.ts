import type * as z from 'zod';
import { toMs } from '../../protocol/duration.ts';

/** On AWS each part is a Lambda function with permissions of its own. */
export type ApiPart = 'send' | 'receive' | 'admin';

/**
 * The location of one method argument in the HTTP request: `{name}` is a path segment, `?name` one query parameter,
 * `query` all of them as an object, `body` the request's JSON, and `options` the headers and the abort signal.
 */
export type Argument = `{${string}}` | `?${string}` | 'query' | 'body' | 'options';

/** One HTTP call. The server, the client and the OpenAPI document are all made from these. */
export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  path: string;
  summary: string;
  /** The arguments of the method behind it, in order. */
  args: Argument[];
  query?: z.ZodObject;
  headers?: ('Idempotency-Key' | 'traceparent')[];
  request?: z.ZodType;
  /** The maximum size of the request body. Default: `limits.requestBytes`. */
  maxBytes?: number;
  /** An empty request body is treated as `{}`. */
  optionalBody?: true;
  /** If omitted, the method returns nothing and the response is `{}`. */
  response?: z.ZodType;
  /** Default: 200. */
  status?: 201;
  /** The call may wait, and responds with 204 if no message arrives. */
  polls?: true;
  /** The call may wait, and responds with a body even if no message arrives. */
  waits?: true;
  /** The request or response has `body` or `state` values, whose text is preserved byte for byte. */
  exactJson?: true;
  /** The call is idempotent. Every GET and every call with an idempotency key is repeatable without this flag. */
  repeatable?: true;
}

const API_PART_BY_ROOT: Record<string, ApiPart> = {
  services: 'send',
  queues: 'receive',
  peers: 'receive',
  admin: 'admin',
};

export function getApiPart(route: Route): ApiPart | undefined {
  return API_PART_BY_ROOT[route.path.split('/')[1] ?? ''];
}

export const PATH_PARAMETER = /\{(\w+)\}/g;

/** Neither decoding nor the removal of dot segments can change such a segment, so IAM and the broker read it alike. */
export function isPlainSegment(segment: string): boolean {
  return /^[\w-][\w.-]*$/.test(segment);
}

/** How long the call asks the broker to wait. 0 if its `wait` is not valid, which the broker reports. */
export function getWaitMs(route: Route, request: unknown): number {
  const wait = (request as { wait?: unknown } | undefined)?.wait;
  const isDuration = typeof wait === 'number' || typeof wait === 'string';
  return (route.polls || route.waits) && isDuration ? toMs(wait) || 0 : 0;
}

/** Whether the call may be sent again when an earlier attempt may have applied. */
export function isRepeatable(route: Route, { idempotencyKey }: { idempotencyKey?: string }): boolean {
  const isKeyed = route.headers?.includes('Idempotency-Key') && idempotencyKey !== undefined;
  return Boolean(route.method === 'GET' || route.repeatable || isKeyed);
}
