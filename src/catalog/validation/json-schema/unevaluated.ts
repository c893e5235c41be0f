import { isObject, mapSubschemas, type Schema } from './keywords.ts';
import { type Definitions, getReferenceTarget } from './normalize.ts';

/** With any of these, which properties are evaluated depends on more than a fixed list of names. */
const dynamicKeywords = [
  'anyOf',
  'oneOf',
  'if',
  'dependentSchemas',
  'patternProperties',
  'additionalProperties',
  'unevaluatedProperties',
];

/**
 * Replaces each `unevaluatedProperties: false` with the list of property names that it allows.
 * Returns `undefined` if any `unevaluatedProperties` or `unevaluatedItems` needs annotations collected from the body.
 */
export function resolveUnevaluated(definitions: Definitions): Definitions | undefined {
  let needsAnnotations = false;

  function collectNames(schema: unknown, visited: Set<unknown>): string[] {
    if (!isObject(schema) || visited.has(schema)) return [];
    visited.add(schema);
    if (dynamicKeywords.some((keyword) => keyword in schema)) needsAnnotations = true;
    const inPlace = [schema.allOf, getReferenceTarget(definitions, schema.$ref)].flat();
    return [
      ...Object.keys(schema.properties ?? {}),
      ...inPlace.flatMap((subschema) => collectNames(subschema, visited)),
    ];
  }

  function resolveSchema(schema: Schema): Schema {
    if (!isObject(schema)) return schema;
    const { unevaluatedProperties, ...siblings } = schema;
    if (unevaluatedProperties || 'unevaluatedItems' in schema) needsAnnotations = true;
    const resolved = mapSubschemas(siblings, resolveSchema);
    if (unevaluatedProperties === false) resolved.unevaluatedProperties = collectNames(siblings, new Set());
    return resolved;
  }

  const resolved = definitions.map(resolveSchema);
  return needsAnnotations ? undefined : resolved;
}
