import { ParleyError, quoteText } from '../protocol/errors.ts';
import { parseExact, stringifyExact, validateJson } from '../protocol/exact-json.ts';
import { findDuplicateKey } from '../protocol/json-scan.ts';
import type { Route } from './routes/route.ts';

export function serializeRequest(route: Route, request: unknown): string {
  if (!route.exactJson) return JSON.stringify(request);
  validateExactJson(request);
  return stringifyExact(request);
}

export function parseRequest(route: Route, text: string): unknown {
  if (route.exactJson) return parseExact(text);
  const request = validateJson(text, 'The request');
  const duplicate = findDuplicateKey(text);
  if (duplicate !== undefined)
    throw new ParleyError('malformed_json', `The request has the key ${quoteText(duplicate)} twice.`);
  return request;
}

export function serializeResponse(route: Route, response: unknown): string {
  return route.exactJson ? stringifyExact(response) : JSON.stringify(response);
}

export function parseResponse(route: Route, text: string): unknown {
  return route.exactJson ? parseExact(text) : JSON.parse(text);
}

/** Exact text is spliced into the request, where text that is not one JSON value could add fields or messages. */
function validateExactJson(node: unknown): void {
  if (typeof node !== 'object' || node === null) return;
  for (const [key, member] of Object.entries(node)) {
    if ((key === 'body' || key === 'state') && typeof member === 'string') validateJson(member, `A ${key}`);
    else validateExactJson(member);
  }
}
