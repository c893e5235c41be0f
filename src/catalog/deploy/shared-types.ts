// A contract's type with no format and no schema takes both from the shared type of its name, even a retired one. So
// a shared type that one deploy adds or changes would otherwise alter the contracts of the next.
import type { BodyShape, ParsedDocument, TypeEntry } from '../../protocol/catalog-document.ts';
import { findSharedType, indexByName, isLive, type StoredCatalog, type StoredType } from '../stored.ts';

const getFormat = (shape: BodyShape): string => shape.format ?? 'json';

/** The contracts of `document`, with an explicit format on each type whose shared type `document` no longer has. */
export function detachSharedTypes(
  stored: StoredCatalog,
  document: ParsedDocument,
  declaredPaths: ReadonlySet<string>,
): ParsedDocument['contracts'] {
  const sharedTypes = indexByName(stored.messageTypes);
  function detachType(name: string, definition: TypeEntry | null): TypeEntry | null {
    const shared = definition && findSharedType({ name, definition }, sharedTypes);
    const declared = new Map(Object.entries(document.messageTypes ?? {})).get(name);
    // A format cannot change, so a type that shares another format than the default still depends on it.
    if (!shared || declared || getFormat(shared.definition) !== 'json') return definition;
    const isOperatorDefined = declared === undefined && isLive(shared) && !declaredPaths.has(`messageTypes.${name}`);
    return isOperatorDefined ? definition : { ...definition, format: 'json' };
  }
  return mapValues(document.contracts ?? {}, (_, types) => types && mapValues(types, detachType));
}

/** Copies the shared shape into each stored type whose format `document` would change through its shared type. */
export function preserveFormats(stored: StoredCatalog, document: ParsedDocument): StoredCatalog {
  const sharedTypes = indexByName(stored.messageTypes);
  const declaredTypes = new Map(Object.entries(document.messageTypes ?? {}));
  function preserveFormat(type: StoredType): StoredType {
    const shape = findSharedType(type, sharedTypes)?.definition;
    const declared = declaredTypes.get(type.name);
    if (!shape || !declared || getFormat(shape) === getFormat(declared)) return type;
    return { ...type, definition: { ...type.definition, ...shape, format: shape.format ?? 'json' } };
  }
  const contracts = stored.contracts.map((contract) => ({
    ...contract,
    definition: contract.definition.map(preserveFormat),
  }));
  return { ...stored, contracts };
}

function mapValues<Value>(
  record: Record<string, Value>,
  map: (key: string, value: Value) => Value,
): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(key, value)]));
}
