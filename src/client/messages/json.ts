import { types } from 'node:util';
import type { JsonText } from '../../protocol/fields.ts';

/** JSON text that is sent or stored verbatim. */
export interface RawJson {
  readonly [RAW]: JsonText;
}

// A registered symbol, since an application and its host may each load a copy of the library.
const RAW: unique symbol = Symbol.for('parley.rawJson');

/** Use in place of a body or a state to keep what JavaScript would change, such as a 64-bit integer. */
export function rawJson(text: string): RawJson {
  // The text is spliced into a request, so it must be exactly one value.
  JSON.parse(text);
  return { [RAW]: text.trim() };
}

export function isRawJson(value: unknown): value is RawJson {
  return typeof value === 'object' && value !== null && RAW in value;
}

/**
 * Like `JSON.stringify`, but throws for a value that would silently become `null` or `{}`. `label` names it in the
 * error.
 */
export function toJson(value: unknown, label: string): JsonText {
  if (isRawJson(value)) return value[RAW];
  const text = JSON.stringify(value ?? null);
  if (text === undefined) throw new TypeError(`${label} is a ${typeof value}, which JSON cannot hold.`);
  const lost = findLostValue(value, '');
  if (lost)
    throw new TypeError(
      `${label} has ${lost.name}${lost.path && ` at "${lost.path.replace(/^\./, '')}"`}, which JSON cannot hold.`,
    );
  return text;
}

/** `value` has no cycle, since `JSON.stringify` has accepted it. */
function findLostValue(value: unknown, key: string | number): { name: string; path: string } | undefined {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null || value === undefined)
    return undefined;
  const name = getNameIfLost(value, typeof key === 'number');
  if (name) return { name, path: '' };
  if (typeof value !== 'object') return undefined;
  const { toJSON } = value as { toJSON?: unknown };
  const members = typeof toJSON === 'function' ? toJSON.call(value, String(key)) : value;
  if (members !== value && (typeof members !== 'object' || members === null)) return undefined;
  for (const member of Array.isArray(members) ? members.keys() : Object.keys(members)) {
    const lost = findLostValue(members[member], member);
    if (lost) return { ...lost, path: (typeof member === 'number' ? `[${member}]` : `.${member}`) + lost.path };
  }
  return undefined;
}

function getNameIfLost(value: NonNullable<unknown>, isArrayItem: boolean): string | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  // In an object these are left out, as `undefined` is. In an array they become `null`.
  if (typeof value !== 'object') return isArrayItem ? `a ${typeof value}` : undefined;
  if (isRawJson(value)) return 'rawJson() inside another value';
  if (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype) return undefined;
  if (types.isDate(value)) return Number.isNaN(value.getTime()) ? 'an invalid Date' : undefined;
  if ('toJSON' in value || types.isBoxedPrimitive(value)) return undefined;
  // A built-in object keeps its content in internal slots, and has its own tag.
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  const isLost =
    value instanceof Error || ArrayBuffer.isView(value) || (tag !== 'Object' && Object.keys(value).length === 0);
  return isLost ? `${/^[AEIO]/.test(tag) ? 'an' : 'a'} ${tag}` : undefined;
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Finds a number in `before` that appears in `after` only as its rounded JavaScript value. */
export function findRoundedNumber(before: JsonText, after: JsonText): string | undefined {
  if (!/[\d.]{16}/.test(before)) return undefined;
  const tokensAfter = new Set(after.match(STRING_OR_NUMBER));
  return before
    .match(STRING_OR_NUMBER)
    ?.find(
      (token) =>
        !token.startsWith('"') &&
        !tokensAfter.has(token) &&
        tokensAfter.has(String(Number(token))) &&
        exceedsDoublePrecision(token),
    );
}

function exceedsDoublePrecision(token: string): boolean {
  if (/^-?\d+$/.test(token)) return getSignificantDigits(token) !== getSignificantDigits(String(Number(token)));
  // Seventeen digits are how some languages print a double.
  return getSignificantDigits(token).length > 17;
}

function getSignificantDigits(token: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(token.replace(/[eE].*|\./g, ''))?.[0] ?? '';
}
