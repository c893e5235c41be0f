import type { FuncKeywordDefinition } from 'ajv';
import { compareDecimals, isMultiple, toDecimal } from './decimal.ts';
import { type Container, getExactDecimal, type ValueLocation } from './number-source.ts';

// ajv compares doubles: 2^63 passes as a 64-bit integer, two long ids can be equal, and 19.99 is not a multiple of
// 0.01. These keywords replace ajv's, and compare the exact decimal in the source text.

/** Returns the same string for all values that JSON Schema defines as equal. */
function toEqualityKey(value: unknown, location: ValueLocation): string {
  if (typeof value === 'number') {
    const decimal = getExactDecimal(value, location);
    return `${decimal.sign}*${decimal.digits}e${decimal.exponent}`;
  }
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const parentData = value as Container;
  const getMemberKey = (key: string | number) =>
    toEqualityKey(parentData[key], { parentData, parentDataProperty: key });
  if (Array.isArray(value)) return `[${value.map((_, index) => getMemberKey(index))}]`;
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${getMemberKey(key)}`)}}`;
}

/**
 * Returns the exact value of a number in a schema. It was parsed as a double, so above 2^53 only the limits of 64-bit
 * integers can be recovered. Throws for any other number between 2^53 and 2^64.
 */
function resolveSchemaNumber(keyword: string, number: number): number | bigint {
  const magnitude = Math.abs(number);
  if (magnitude <= Number.MAX_SAFE_INTEGER || magnitude > 2 ** 64) return number;
  if (keyword === 'minimum' && number === -(2 ** 63)) return BigInt(number);
  if (number === 2 ** 63 || number === 2 ** 64) {
    if (keyword === 'maximum') return BigInt(number) - 1n;
    if (keyword === 'exclusiveMaximum') return BigInt(number);
  }
  throw new Error(
    `"${keyword}" cannot hold a number near ${number} exactly. Past 2^53 only the limits of 64-bit integers can be used; for others, send a string and give a pattern`,
  );
}

/** Throws if `value`, at any depth, has a number that a double may have rounded. */
export function assertExactNumbers(keyword: string, value: unknown): void {
  if (typeof value === 'number') resolveSchemaNumber(keyword, value);
  if (typeof value !== 'object' || value === null) return;
  for (const member of Object.values(value)) assertExactNumbers(keyword, member);
}

function defineKeyword<Schema, Data>(
  keyword: string,
  type: FuncKeywordDefinition['type'],
  formatMessage: (schema: Schema) => string,
  compile: (schema: Schema) => (data: Data, location: ValueLocation) => boolean,
): FuncKeywordDefinition {
  const error = { message: (context: { schema: Schema }) => formatMessage(context.schema) };
  return { keyword, type, errors: false, error, compile: compile as FuncKeywordDefinition['compile'] };
}

function defineBoundKeyword(
  keyword: string,
  operator: string,
  isSatisfied: (comparison: number) => boolean,
): FuncKeywordDefinition {
  const formatMessage = (limit: number) => `must be ${operator} ${resolveSchemaNumber(keyword, limit)}`;
  return defineKeyword(keyword, 'number', formatMessage, (limit: number) => {
    const exact = toDecimal(resolveSchemaNumber(keyword, limit));
    // Rounding preserves order, so the source text is needed only when the doubles are equal.
    return (number: number, location) =>
      isSatisfied(number === limit ? compareDecimals(getExactDecimal(number, location), exact) : number - limit);
  });
}

function createMembershipTest(allowed: unknown[]): (value: unknown, location: ValueLocation) => boolean {
  const allowedKeys = new Set(allowed.map((value) => toEqualityKey(value, { parentData: {} })));
  const allowedValues = new Set(allowed);
  return (value, location) =>
    typeof value === 'string' ? allowedValues.has(value) : allowedKeys.has(toEqualityKey(value, location));
}

const formatValues = (values: unknown): string => JSON.stringify(values).slice(0, 300);

/**
 * Used for every body. ajv's `uniqueItems` takes quadratic time, and its `const` and `enum` call a body's `valueOf`.
 */
export const EXACT_KEYWORDS = [
  defineKeyword(
    'multipleOf',
    'number',
    (step: number) => `must be a multiple of ${step}`,
    (step) => {
      const exact = toDecimal(resolveSchemaNumber('multipleOf', step));
      return (number: number, location) => isMultiple(getExactDecimal(number, location), exact);
    },
  ),
  defineKeyword(
    'uniqueItems',
    'array',
    () => 'must not have the same item twice',
    (mustBeUnique: boolean) => (items: unknown[]) => {
      const parentData = items as unknown as Container;
      const getItemKey = (item: unknown, index: number) =>
        toEqualityKey(item, { parentData, parentDataProperty: index });
      return !mustBeUnique || new Set(items.map(getItemKey)).size === items.length;
    },
  ),
  defineKeyword(
    'const',
    undefined,
    (value: unknown) => `must be ${formatValues(value)}`,
    (value) => createMembershipTest([value]),
  ),
  defineKeyword(
    'enum',
    undefined,
    (values: unknown[]) => `must be one of ${formatValues(values)}`,
    createMembershipTest,
  ),
];

/** Used for bodies with long numbers. For other bodies, ajv's keywords are correct and faster. */
export const LONG_NUMBER_KEYWORDS = [
  defineBoundKeyword('minimum', '>=', (comparison) => comparison >= 0),
  defineBoundKeyword('maximum', '<=', (comparison) => comparison <= 0),
  defineBoundKeyword('exclusiveMinimum', '>', (comparison) => comparison > 0),
  defineBoundKeyword('exclusiveMaximum', '<', (comparison) => comparison < 0),
  // ajv still checks the type. This also rejects what rounding to a double hides: a tiny fraction or an overflow.
  defineKeyword(
    'type',
    'number',
    (type: string | string[]) => `must be ${type}, and within its range`,
    (type) => {
      const requiresInteger = [type].flat().includes('integer') && ![type].flat().includes('number');
      return (number: number, location) => {
        if (!requiresInteger || !Number.isFinite(number)) return Number.isFinite(number);
        return getExactDecimal(number, location).exponent >= 0;
      };
    },
  ),
];
