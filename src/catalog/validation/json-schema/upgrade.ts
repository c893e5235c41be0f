import { appendAllOf, filterKeywords, isObject, type SchemaObject, validationKeywords } from './keywords.ts';
import { ignoresSiblings, type SchemaNode } from './schema-index.ts';

/** Returns the keywords of `node` that its draft applies, without annotations and identifiers. */
export function getEffectiveKeywords({ schema, resource }: SchemaNode): SchemaObject {
  if (!isObject(schema)) return {};
  const onlyReference = ignoresSiblings(schema, resource.draft);
  return filterKeywords(schema, (keyword) =>
    onlyReference ? keyword === '$ref' || keyword === 'nullable' : validationKeywords.has(keyword),
  );
}

/**
 * Rewrites the older syntax in one schema object as draft 2020-12. That syntax is invalid in 2020-12, so it has one
 * meaning whatever `$schema` says, and generators do mix it with later drafts.
 */
export function upgradeKeywords(schema: SchemaObject): SchemaObject {
  const { additionalItems, dependencies, ...upgraded } = schema;
  for (const [exclusive, inclusive] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    if (typeof schema[exclusive] !== 'boolean') continue;
    delete upgraded[exclusive];
    if (schema[exclusive] && inclusive in schema) {
      upgraded[exclusive] = schema[inclusive];
      delete upgraded[inclusive];
    }
  }
  if (Array.isArray(schema.items) && schema.prefixItems === undefined) {
    delete upgraded.items;
    if (schema.items.length > 0) upgraded.prefixItems = schema.items;
    if (additionalItems !== undefined) upgraded.items = additionalItems;
  }
  const dependents = Object.entries(isObject(dependencies) ? dependencies : {}).map(([name, dependency]) => ({
    [Array.isArray(dependency) ? 'dependentRequired' : 'dependentSchemas']: { [name]: dependency },
  }));
  return appendAllOf(upgraded, ...dependents);
}

/**
 * Rewrites OpenAPI 3.0's `nullable`. Beside `type` it adds `null` to the types, and the other keywords still apply.
 * Generators write it without `type` beside a `$ref` or a composition, to accept `null` as an alternative.
 */
export function expandNullable({ nullable, ...schema }: SchemaObject): SchemaObject {
  if (nullable !== true) return schema;
  if (schema.type === undefined) return { if: { type: 'null' }, else: schema };
  return { ...schema, type: [...new Set([schema.type, 'null'].flat())] };
}
