/**
 * The stored name of every field of `T`. A field that holds objects, alone or in an array, also needs their table, or
 * `OPAQUE`. A table with a missing or an extra field does not compile.
 */
export type FieldTable<T> = { readonly [Field in keyof T]-?: FieldEntry<ElementType<NonNullable<T[Field]>>> };

type ElementType<T> = T extends readonly (infer Element)[] ? NonNullable<Element> : T;

type FieldEntry<T> = [T] extends [object]
  ? readonly [storedName: string, nested: FieldTable<T> | typeof OPAQUE]
  : string;

/** A `FieldTable` of any type. */
export interface AnyFieldTable {
  readonly [field: string]: string | readonly [storedName: string, nested: AnyFieldTable | typeof OPAQUE];
}

/** Marks a value that is stored as it is: user data, a map with arbitrary keys, a tuple, or a type of another layer. */
export const OPAQUE = 'opaque';

/** Renames the fields of an object, or of each object in an array. It never mutates its argument, but may return it. */
export type FieldMapper = (value: unknown) => unknown;

interface FieldRule {
  name: string;
  mapValue: FieldMapper | undefined;
}

/**
 * Returns undefined if `table` renames nothing at any depth. The mapper preserves the order of fields, which
 * determines the stored text, and copies the fields that `table` does not list.
 */
export function createFieldMapper(table: AnyFieldTable, direction: 'encode' | 'decode'): FieldMapper | undefined {
  const rules = new Map<string, FieldRule>();
  for (const [field, entry] of Object.entries(table)) {
    const [storedName, nested] = typeof entry === 'string' ? ([entry, OPAQUE] as const) : entry;
    const mapValue = nested === OPAQUE ? undefined : createFieldMapper(nested, direction);
    const [source, name] = direction === 'encode' ? [field, storedName] : [storedName, field];
    if (source !== name || mapValue) rules.set(source, { name, mapValue });
  }
  if (rules.size === 0) return undefined;
  const sourceNames = [...rules.keys()];

  return function mapFields(value: unknown): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map(mapFields);
    // Most entries of a segment have no renamed field, and are not copied.
    if (!sourceNames.some((name) => name in value)) return value;
    const result: Record<string, unknown> = {};
    for (const source in value) {
      const fieldValue = (value as Record<string, unknown>)[source];
      if (fieldValue === undefined) continue;
      const rule = rules.get(source);
      result[rule?.name ?? source] = rule?.mapValue ? rule.mapValue(fieldValue) : fieldValue;
    }
    return result;
  };
}
