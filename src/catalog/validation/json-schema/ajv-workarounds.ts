import { appendAllOf, isObject, mapSubschemas, type Schema } from './keywords.ts';

const REQUIRE_EMPTY_NAME = { not: { type: 'object', properties: { '': false } } };

/** Returns a schema that is equivalent to the normalized `schema`, and that ajv evaluates correctly. */
export function applyAjvWorkarounds(schema: Schema): Schema {
  if (!isObject(schema)) return schema;
  const result = mapSubschemas(schema, applyAjvWorkarounds);
  const additions: Schema[] = [];

  // ajv skips the array keywords after `prefixItems` when the array is shorter than the prefix.
  if (Array.isArray(result.prefixItems) && ('contains' in result || result.uniqueItems)) {
    additions.push({ prefixItems: result.prefixItems });
    result.prefixItems = result.prefixItems.map(() => true);
  }
  // For an empty array, ajv's `contains` reuses its result for the previous array.
  if ('contains' in result && result.minContains !== 0) additions.push({ contains: true });
  // ajv tests the name of a missing property for truthiness, so it never reports the empty name.
  if (includesEmptyName(result.required)) additions.push(REQUIRE_EMPTY_NAME);
  for (const [name, required] of Object.entries(result.dependentRequired ?? {})) {
    if (includesEmptyName(required)) additions.push({ dependentSchemas: { [name]: REQUIRE_EMPTY_NAME } });
  }
  return appendAllOf(result, ...additions);
}

const includesEmptyName = (names: unknown): boolean => Array.isArray(names) && names.includes('');
