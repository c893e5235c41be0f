import { limits } from './limits.ts';

// Scans of JSON text for facts that `JSON.parse` does not report. Each is a single pass with no recursion.

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;

/** Returns the offset after the string that opens at `start`, or `text.length` if the string is unterminated. */
export function findStringEnd(text: string, start: number): number {
  for (let offset = text.indexOf('"', start + 1); offset !== -1; offset = text.indexOf('"', offset + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(offset - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return offset + 1;
  }
  return text.length;
}

/** Returns the end offset and the key count of the value at `start`. Stops early if nesting exceeds `maxDepth`. */
export function measureValue(
  text: string,
  start: number,
  maxDepth: number = limits.jsonDepth,
): { end: number; keyCount: number; isTooDeep: boolean } {
  let depth = 0;
  let keyCount = 0;
  let offset = start;
  for (; offset < text.length && depth <= maxDepth; offset++) {
    const code = text.charCodeAt(offset);
    if (code === QUOTE) offset = findStringEnd(text, offset) - 1;
    else if (code === COLON) keyCount++;
    else if (code === 0x5b || code === 0x7b) depth++;
    else if (code === 0x5d || code === 0x7d) {
      if (depth === 0) break;
      depth--;
    } else if (code === COMMA && depth === 0) break;
  }
  return { end: offset, keyCount, isTooDeep: depth > maxDepth };
}

/** Calls `visit` with each string, punctuation mark and bare word, until it returns true. */
export function forEachToken(text: string, visit: (token: string, offset: number) => boolean): void {
  const tokenPattern = /[{}[\],:"]|[^{}[\],:" \t\r\n]+/g;
  for (let match = tokenPattern.exec(text); match; match = tokenPattern.exec(text)) {
    if (match[0] === '"') tokenPattern.lastIndex = findStringEnd(text, match.index);
    if (visit(text.slice(match.index, tokenPattern.lastIndex), match.index)) return;
  }
}

/** Returns the first key that occurs twice in one object. `text` must be valid JSON. */
export function findDuplicateKey(text: string): string | undefined {
  const openObjectKeys: Set<string>[] = [];
  let previous = '';
  let duplicate: string | undefined;
  forEachToken(text, (token) => {
    if (token === '{') openObjectKeys.push(new Set());
    else if (token === '}') openObjectKeys.pop();
    else if (token === ':') {
      const key: string = JSON.parse(previous);
      if (openObjectKeys.at(-1)?.has(key)) duplicate = key;
      openObjectKeys.at(-1)?.add(key);
    }
    previous = token;
    return duplicate !== undefined;
  });
  return duplicate;
}

const LITERAL_PATTERN = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;
const EXPECTED_TOKENS = {
  value: 'a value',
  key: 'a key in double quotes',
  colon: '":"',
  ']': '"," or "]"',
  '}': '"," or "}"',
  end: 'nothing more',
};

/** Locates the first syntax error in a `text` that `JSON.parse` rejected. */
export function findSyntaxError(text: string): { offset: number; reason: string } {
  const closers: (']' | '}')[] = [];
  let expected: keyof typeof EXPECTED_TOKENS = 'value';
  let previous = '';
  let syntaxError: { offset: number; reason: string } | undefined;
  forEachToken(text, (token, offset) => {
    const isQuoted = token[0] === '"';
    if (isQuoted && !isValidString(token)) {
      syntaxError = { offset, reason: 'this string is not closed, or has a bad escape or a raw control character' };
    } else if (token === closers.at(-1) && (expected === token || previous === '[' || previous === '{')) {
      closers.pop();
      expected = closers.at(-1) ?? 'end';
    } else if (expected === 'value' && (token === '[' || token === '{')) {
      closers.push(token === '[' ? ']' : '}');
      expected = token === '[' ? 'value' : 'key';
    } else if (expected === 'value' && (isQuoted || LITERAL_PATTERN.test(token))) expected = closers.at(-1) ?? 'end';
    else if (expected === 'key' && isQuoted) expected = 'colon';
    else if (expected === 'colon' && token === ':') expected = 'value';
    else if (token === ',' && (expected === ']' || expected === '}')) expected = expected === ']' ? 'value' : 'key';
    else syntaxError = { offset, reason: `expected ${EXPECTED_TOKENS[expected]}` };
    previous = token;
    return syntaxError !== undefined;
  });
  return syntaxError ?? { offset: text.length, reason: `expected ${EXPECTED_TOKENS[expected]}, but the text ends` };
}

function isValidString(token: string): boolean {
  try {
    JSON.parse(token);
    return true;
  } catch {
    return false;
  }
}
