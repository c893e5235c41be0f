import type { RE2JS } from 're2js';

export interface Pattern {
  /** The maximum steps that it takes for each character: infinite if it may backtrack. */
  weight: number;
  test(text: string): boolean;
  /** ajv uses this as the pattern's cache key. */
  toString(): string;
}

const SPACES = '\\t-\\r \\xa0\\x{1680}\\x{2000}-\\x{200a}\\x{2028}\\x{2029}\\x{202f}\\x{205f}\\x{3000}\\x{feff}';
/** Escapes that mean the same in both dialects. */
const SHARED_ESCAPE = /^\\([dDwWtnrfv]|x[\da-fA-F]{2}|[!-/:-@[-`{-~])$/;

let engine: typeof RE2JS | undefined;

/** Must resolve before `compilePattern` is called. */
export async function loadPatternEngine(): Promise<void> {
  engine ??= (await import('re2js')).RE2JS;
}

/**
 * A JSON Schema pattern has JavaScript semantics. It runs on RE2, which cannot backtrack, if RE2's semantics are the
 * same.
 */
export function compilePattern(source: string): Pattern {
  const native = compileNativePattern(source);
  const linear = native.unicode ? compileLinearPattern(source) : undefined;
  return {
    weight: linear?.programSize() ?? Infinity,
    test: (text) => (linear ?? native).test(text),
    toString: () => source,
  };
}

/** Returns an escape of another dialect, such as `\Z`, that JavaScript would read as a plain letter. */
export function findForeignEscape(source: string): string | undefined {
  if (compileNativePattern(source).unicode) return undefined;
  return source.match(/\\./gs)?.find((token) => /[a-z]/i.test(token) && !/[bBcdDfknrsStuvwWx]/.test(token));
}

function compileNativePattern(source: string): RegExp {
  try {
    return new RegExp(source, 'u');
  } catch {
    // Schema libraries pass on patterns written without the flag, which allows more, such as `\_`.
    return new RegExp(source);
  }
}

function compileLinearPattern(source: string): RE2JS | undefined {
  if (!engine) throw new Error('compilePattern was called before loadPatternEngine resolved.');
  let translated = '';
  let inClass = false;
  if (/\[\^?\]/.test(source) || !source.isWellFormed()) return undefined;
  for (const [token] of source.matchAll(/\\x..|\\?[\s\S]/gu)) {
    if (token === '\\s') translated += inClass ? SPACES : `[${SPACES}]`;
    else if (token === '\\S' && !inClass) translated += `[^${SPACES}]`;
    else if (token === '.' && !inClass) translated += '[^\\n\\r\\x{2028}\\x{2029}]';
    else if (token === '[' && inClass) translated += '\\[';
    else if (token[0] === '\\' && !SHARED_ESCAPE.test(token)) return undefined;
    else translated += token;
    inClass = token === '[' || (inClass && token !== ']');
  }
  try {
    return engine.compile(translated);
  } catch {
    // RE2 does not support lookarounds or very large repeat counts.
    return undefined;
  }
}
