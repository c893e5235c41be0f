import { createLimitError, ParleyError, quoteText } from './errors.ts';
import type { JsonText } from './fields.ts';
import { findDuplicateKey, findStringEnd, findSyntaxError, measureValue } from './json-scan.ts';
import { limits } from './limits.ts';

const QUOTE = 0x22;
const COLON = 0x3a;

const isExactKey = (key: string): boolean => key === 'body' || key === 'state';

/**
 * Like `JSON.parse`, but returns every `body` and `state` of the envelope as its source text.
 * Use it only for requests and batches: in a catalog or a conversation view, those keys have other meanings.
 */
export function parseExact(text: string): unknown {
  const { skeleton, exactValues, keyCount } = extractExactValues(text);
  const parsed = parseJson(text, 'The request');
  const envelope = exactValues.length === 0 ? parsed : JSON.parse(skeleton);
  if (restoreExactValues(envelope, exactValues) !== keyCount) {
    throw new ParleyError(
      'malformed_json',
      `The request has the key ${quoteText(findDuplicateKey(skeleton) ?? '')} twice.`,
    );
  }
  return envelope;
}

/** The inverse of `parseExact`. It assumes that each `body` and `state` is valid JSON text: see `validateJson`. */
export function stringifyExact(value: unknown): string {
  if (typeof value !== 'object' || value === null || 'toJSON' in value) return JSON.stringify(value) ?? 'null';
  if (Array.isArray(value)) return `[${value.map(stringifyExact).join(',')}]`;
  let members = '';
  for (const [key, member] of Object.entries(value)) {
    if (member === undefined) continue;
    const text = isExactKey(key) && typeof member === 'string' ? member : stringifyExact(member);
    members += `${members && ','}${JSON.stringify(key)}:${text}`;
  }
  return `{${members}}`;
}

/** Parses `text`, or throws if it is not JSON within `limits.jsonDepth`. `subject` starts the error message. */
export function validateJson(text: JsonText, subject: string): unknown {
  // Each level takes two characters, so a short text cannot be too deep.
  if (text.length > 2 * limits.jsonDepth && measureValue(text, 0).isTooDeep) throw createDepthError(subject);
  if (!text.isWellFormed()) {
    throw new ParleyError('malformed_json', `${subject} has an unpaired surrogate, which UTF-8 cannot encode.`);
  }
  return parseJson(text, subject);
}

/**
 * Replaces each exact value with its index in `exactValues`. It runs before `JSON.parse`, to bound the nesting depth.
 */
function extractExactValues(text: string): { skeleton: string; exactValues: JsonText[]; keyCount: number } {
  const exactValues: JsonText[] = [];
  let skeleton = '';
  let copiedEnd = 0;
  let keyCount = 0;
  let depth = 0;
  let stringStart = 0;
  let stringEnd = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) {
      stringStart = index;
      stringEnd = findStringEnd(text, index);
      index = stringEnd - 1;
    } else if (code === COLON) {
      keyCount++;
      const key = findExactKey(text, stringStart, stringEnd);
      stringStart = stringEnd;
      if (key === undefined) continue;
      // Allows one extra level for the `parley.Undelivered` message that wraps a body. `validateJson` enforces the
      // exact limit on senders.
      const value = measureValue(text, index + 1, limits.jsonDepth + 1);
      if (value.isTooDeep) throw createDepthError(`A ${key}`);
      skeleton += text.slice(copiedEnd, index + 1) + exactValues.length;
      exactValues.push(text.slice(index + 1, value.end).trim());
      copiedEnd = value.end;
      index = value.end - 1;
    } else if (code === 0x5b || code === 0x7b) {
      if (++depth > limits.jsonDepth) throw createDepthError('The request');
    } else if (code === 0x5d || code === 0x7d) depth--;
  }
  return { skeleton: skeleton + text.slice(copiedEnd), exactValues, keyCount };
}

/**
 * Returns the key between `start` and `end` if it is `body` or `state`, after decoding escapes such as `"b\u006fdy"`.
 */
function findExactKey(text: string, start: number, end: number): string | undefined {
  const maxEscapedLength = 2 + 'state'.length * '\\u0000'.length;
  if (end - start > maxEscapedLength) return undefined;
  let key = text.slice(start + 1, end - 1);
  if (key.includes('\\')) {
    key = key.replace(/\\u([0-9a-fA-F]{4})/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  }
  return isExactKey(key) ? key : undefined;
}

/** Returns the number of keys visited. If the source text has more keys than that, it has a duplicate. */
function restoreExactValues(node: unknown, exactValues: JsonText[]): number {
  if (typeof node !== 'object' || node === null) return 0;
  if (Array.isArray(node))
    return node.reduce((keyCount: number, item) => keyCount + restoreExactValues(item, exactValues), 0);
  const members = node as Record<string, unknown>;
  let keyCount = 0;
  for (const key of Object.keys(members)) {
    if (isExactKey(key)) members[key] = exactValues[members[key] as number];
    keyCount += 1 + restoreExactValues(members[key], exactValues);
  }
  return keyCount;
}

function parseJson(text: string, subject: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // V8's error message often has no position, and it quotes the text, which must stay out of logs.
    const { offset, reason } = findSyntaxError(text);
    const lines = text.slice(0, offset).split('\n');
    const location = `position ${offset} (line ${lines.length}, column ${(lines.at(-1) ?? '').length + 1})`;
    throw new ParleyError('malformed_json', `${subject} is not valid JSON at ${location}: ${reason}.`);
  }
}

function createDepthError(subject: string): ParleyError {
  return createLimitError('jsonDepth', `${subject} has JSON nested too deeply`, 'Flatten it, or send it as text.');
}
