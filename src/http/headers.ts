import { ParleyError } from '../protocol/errors.ts';

/** Identifies a waiting receive on the embedded host, so that a call to `INTERRUPT_PATH` can end it. */
export const WAIT_ID_HEADER = 'parley-wait-id';
export const INTERRUPT_PATH = '/local/interrupt';
/** The variable of a request's context that holds the signal of its interrupt. */
export const INTERRUPT_SIGNAL = 'interruptSignal';

/**
 * An idempotency key may be any Unicode text, but a header is ASCII. A key with other characters is sent as an RFC 9651
 * display string: `%"caf%c3%a9"`.
 */
export function encodeIdempotencyKey(key: string): string {
  if (/^[!-~]+$/.test(key) && !key.startsWith('%"')) return key;
  if (!key.isWellFormed())
    throw new ParleyError('invalid_request', 'The idempotency key has half of a surrogate pair.');
  return `%"${encodeURIComponent(key).replace(/%../g, (byte) => byte.toLowerCase())}"`;
}

export function decodeIdempotencyKey(header: string): string {
  const encoded = /^%"(.*)"$/.exec(header)?.[1];
  return encoded === undefined ? header : percentDecode(encoded, 'The Idempotency-Key header');
}

/** Strict, since a lenient decoder would turn different bytes into one name. */
export function percentDecode(text: string, label: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new ParleyError('invalid_request', `${label} is not percent-encoded UTF-8. Write a literal "%" as "%25".`);
  }
}

const MAX_TEXT_BODY_BYTES = 1024 * 1024;

/** API Gateway escapes a text body into Lambda's 6 MB event, which can double it. A binary one grows by only a third. */
export function getContentType(body: string): string {
  return Buffer.byteLength(body) > MAX_TEXT_BODY_BYTES ? 'application/octet-stream' : 'application/json';
}
