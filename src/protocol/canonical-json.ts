import { measureValue } from './json-scan.ts';
import { limits } from './limits.ts';

/** A number that a double may not hold exactly. A string can match too, which only selects the slower parse. */
const INEXACT_NUMBER = /[\d.]{16}|\d[eE][+-]?\d{3,}(?![\w"-])/;

class ExactNumber {
  readonly text: string;

  constructor(source: string) {
    const [, sign, integer, fraction = '', exponent = '0'] = /^(-?)(\d+)(?:\.(\d+))?(?:[eE](.+))?$/.exec(source) ?? [];
    const digits = `${integer}${fraction}`.replace(/^0+/, '');
    let end = digits.length;
    while (digits[end - 1] === '0') end--;
    const scale = Number(exponent) - fraction.length + digits.length - end;
    const isExactAsDouble = end <= 15 && Math.abs(scale + end) < 200;
    if (end === 0) this.text = '0';
    else if (!Number.isSafeInteger(scale)) this.text = source;
    else this.text = isExactAsDouble ? String(Number(source)) : `${sign}${digits.slice(0, end)}e${scale}`;
  }
}

/**
 * Returns the same text for JSON texts with equal values: no whitespace, sorted keys, and one representation for each
 * string and number. Numbers are compared exactly. Text that is not valid JSON is returned unchanged.
 */
export function canonicalizeJson(text: string): string {
  if (text.length > 2 * limits.jsonDepth && measureValue(text, 0).isTooDeep) return text;
  try {
    return serialize(INEXACT_NUMBER.test(text) ? JSON.parse(text, reviveNumber) : JSON.parse(text));
  } catch {
    return text;
  }
}

function reviveNumber(_key: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === 'number' ? new ExactNumber(context?.source ?? String(value)) : value;
}

function serialize(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof ExactNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(serialize).join()}]`;
  const members = value as Record<string, unknown>;
  const keys = Object.keys(members).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${serialize(members[key])}`).join()}}`;
}
