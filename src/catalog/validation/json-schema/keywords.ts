import type { Draft } from './drafts.ts';

export type SchemaObject = Record<string, unknown>;
export type Schema = SchemaObject | boolean;

export interface Keyword {
  /** The first draft that defines it. */
  since: Draft;
  /** Where its value has subschemas. `inline` is one subschema or a list; `map` is an object of them. */
  subschemas?: 'inline' | 'map';
}

const defineKeywords = (names: string, keyword: Keyword) => names.split(/\s+/).map((name) => [name, keyword] as const);

/** Every keyword that can change a validation result. */
export const validationKeywords: ReadonlyMap<string, Keyword> = new Map([
  ...defineKeywords(
    `$ref type enum format multipleOf minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength pattern
    minItems maxItems uniqueItems minProperties maxProperties required nullable`,
    { since: 4 },
  ),
  ...defineKeywords('allOf anyOf oneOf not items additionalItems additionalProperties', {
    since: 4,
    subschemas: 'inline',
  }),
  ...defineKeywords('properties patternProperties dependencies', { since: 4, subschemas: 'map' }),
  ...defineKeywords('const', { since: 6 }),
  ...defineKeywords('contains propertyNames', { since: 6, subschemas: 'inline' }),
  ...defineKeywords('if then else', { since: 7, subschemas: 'inline' }),
  ...defineKeywords('$recursiveRef minContains maxContains dependentRequired', { since: 2019 }),
  ...defineKeywords('unevaluatedItems unevaluatedProperties', { since: 2019, subschemas: 'inline' }),
  ...defineKeywords('dependentSchemas', { since: 2019, subschemas: 'map' }),
  ...defineKeywords('$dynamicRef', { since: 2020 }),
  ...defineKeywords('prefixItems', { since: 2020, subschemas: 'inline' }),
]);

export const referenceKeywords = ['$ref', '$recursiveRef', '$dynamicRef'] as const;

export function isObject(value: unknown): value is SchemaObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const isSchema = (value: unknown): value is Schema => typeof value === 'boolean' || isObject(value);

/**
 * Returns a copy of `schema` with each direct subschema replaced by the result of `transform`.
 * `path` is the keyword, followed by the subschema's index or name if it has one.
 */
export function mapSubschemas(
  schema: SchemaObject,
  transform: (subschema: Schema, path: [keyword: string, ...key: string[]]) => unknown,
): SchemaObject {
  return mapValues(schema, (value, keyword) => {
    const subschemas = validationKeywords.get(keyword)?.subschemas;
    const transformMember = (member: unknown, key: string | number) =>
      isSchema(member) ? transform(member, [keyword, String(key)]) : member;
    if (subschemas === 'map') return isObject(value) ? mapValues(value, transformMember) : value;
    if (subschemas === undefined) return value;
    if (Array.isArray(value)) return value.map(transformMember);
    return isSchema(value) ? transform(value, [keyword]) : value;
  });
}

function mapValues(object: SchemaObject, transform: (value: unknown, key: string) => unknown): SchemaObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, transform(value, key)]));
}

export function filterKeywords(schema: SchemaObject, predicate: (keyword: string) => boolean): SchemaObject {
  return Object.fromEntries(Object.entries(schema).filter(([keyword]) => predicate(keyword)));
}

/** Returns a copy of `schema` that also requires `subschemas`. */
export function appendAllOf(schema: SchemaObject, ...subschemas: Schema[]): SchemaObject {
  return subschemas.length === 0 ? schema : { ...schema, allOf: [schema.allOf ?? [], subschemas].flat() };
}
