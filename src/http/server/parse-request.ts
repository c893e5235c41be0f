import type { ServerResponse } from 'node:http';
import type { Context } from 'hono';
import * as z from 'zod';
import { isProblem, ParleyError, quoteText } from '../../protocol/errors.ts';
import { limits } from '../../protocol/limits.ts';
import { parseInput } from '../../protocol/validate.ts';
import { combineSignals } from '../../util/signals.ts';
import { createRequestSizeError } from '../error-responses.ts';
import { decodeIdempotencyKey, INTERRUPT_SIGNAL, percentDecode } from '../headers.ts';
import { isPlainSegment, type Route } from '../routes/route.ts';
import { parseRequest } from '../serialization.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });
const emptyObjectSchema = z.strictObject({});

/** IAM grants are path prefixes, so the broker must act on the very path that IAM saw. */
export function assertPlainPath(c: Context): void {
  // URL parsing has already removed dot segments, so the raw path comes from Node's request or API Gateway's event.
  const rawPath: string =
    c.env?.incoming?.url?.split('?')[0] ?? c.env?.event?.rawPath ?? c.env?.event?.path ?? c.req.path;
  const [root, ...segments] = rawPath.replace(/\/$/, '').split('/');
  if (root === '' && segments.every(isPlainSegment)) return;
  throw new ParleyError(
    'invalid_request',
    `The path ${quoteText(rawPath)} is not plain. Each part holds only letters, digits, "_", "-" and ".", ` +
      'does not start with ".", and is not percent-encoded.',
  );
}

/** Extracts the arguments of the method behind `route` from the request. The broker validates their content. */
export async function readArguments(route: Route, c: Context): Promise<unknown[]> {
  const query = readQuery(route, c.req.url);
  const options = readOptions(route, c);
  const body = route.method === 'GET' ? undefined : await readBody(route, c);
  return route.args.map((argument) => {
    if (argument === 'body') return body;
    if (argument === 'query') return query;
    if (argument === 'options') return options;
    if (argument.startsWith('?')) return query[argument.slice(1)];
    const value = c.req.param(argument.slice(1, -1));
    return argument === '{sequence}' ? readSequence(value ?? '') : value;
  });
}

function readSequence(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new ParleyError('invalid_request', `The sequence ${quoteText(text)} is not a whole number from 1 up.`);
}

function readQuery(route: Route, url: string): Record<string, unknown> {
  const start = url.indexOf('?');
  if (start < 0 && !route.query) return {};
  const search = start < 0 ? '' : url.slice(start + 1);
  percentDecode(search, 'The query string');
  const schema: z.ZodObject = route.query ?? emptyObjectSchema;
  const values = new Map<string, unknown>();
  for (const [name, text] of new URLSearchParams(search)) {
    if (values.has(name))
      throw new ParleyError('invalid_request', `The query parameter ${quoteText(name)} is given twice.`);
    values.set(name, coerceQueryValue(schema.shape[name], text));
  }
  return parseInput(schema, Object.fromEntries(values), 'query');
}

/**
 * Converts `text` to the type of `schema`. Text that does not parse is returned unchanged, so that validation reports
 * it.
 */
function coerceQueryValue(schema: z.ZodType | undefined, text: string): unknown {
  const inner = schema instanceof z.ZodOptional ? schema.unwrap() : schema;
  if (inner instanceof z.ZodNumber && /^-?\d+$/.test(text)) return Number(text);
  if (inner instanceof z.ZodBoolean && /^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  return text;
}

async function readBody(route: Route, c: Context): Promise<unknown> {
  const text = await readText(c, route.maxBytes ?? limits.requestBytes);
  if (text.trim() === '') {
    if (route.optionalBody || !route.request) return {};
    throw new ParleyError('malformed_json', 'The request has no body. Send a JSON object.');
  }
  const body = parseRequest(route, text);
  return route.request ? body : parseInput(emptyObjectSchema, body, 'request');
}

async function readText(c: Context, maxBytes: number): Promise<string> {
  if (Number(c.req.header('content-length')) > maxBytes) throw createRequestSizeError(maxBytes);
  // Node's stream is much cheaper than the web stream. Destroying it early would close the connection before the
  // response.
  const source: AsyncIterable<Uint8Array> =
    c.env?.incoming?.iterator({ destroyOnReturn: false }) ?? c.req.raw.body ?? [];
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  try {
    for await (const chunk of source) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw createRequestSizeError(maxBytes);
      chunks.push(chunk);
    }
    return utf8.decode(Buffer.concat(chunks));
  } catch (error) {
    if (isProblem(error)) throw error;
    throw new ParleyError('malformed_json', 'The request is cut short or is not UTF-8. Send uncompressed UTF-8 JSON.');
  }
}

function readOptions(route: Route, c: Context): object {
  if (route.polls || route.waits) return { signal: createDisconnectSignal(c) };
  if (!route.headers) return {};
  const key = route.headers.includes('Idempotency-Key') ? c.req.header('idempotency-key') : undefined;
  const traceparent = c.req.header('traceparent');
  return {
    ...(key !== undefined && { idempotencyKey: decodeIdempotencyKey(key) }),
    ...(traceparent && { traceparent }),
  };
}

/**
 * Aborts when the client disconnects or interrupts the call. Undefined behind API Gateway, which does not report a
 * disconnect.
 */
function createDisconnectSignal(c: Context): AbortSignal | undefined {
  const response: ServerResponse | undefined = c.env?.outgoing;
  if (!response) return undefined;
  const disconnect = new AbortController();
  if (response.destroyed) disconnect.abort();
  response.once('close', () => response.writableFinished || disconnect.abort());
  return combineSignals(disconnect.signal, c.get(INTERRUPT_SIGNAL));
}
