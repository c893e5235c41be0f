import { appendAllOf, filterKeywords, isObject, mapSubschemas, referenceKeywords, type Schema } from './keywords.ts';
import { SchemaError, SchemaIndex, type SchemaNode, splitReference } from './schema-index.ts';
import { expandNullable, getEffectiveKeywords, upgradeKeywords } from './upgrade.ts';

/**
 * A schema of any draft as draft 2020-12 subschemas that have only validation keywords. The first is the root.
 * Every reference is a `$ref` to `#/$defs/INDEX`, so no validator resolves a URI or an anchor.
 */
export type Definitions = Schema[];

/** The outermost node with each dynamic anchor name, among the resources on the evaluation path. */
type DynamicScope = ReadonlyMap<string, SchemaNode>;

/** A reference target is copied for each dynamic scope that reaches it, and their number can be exponential. */
const MAX_SCOPE_COPIES = 1000;
const REFERENCE_PREFIX = '#/$defs/';

/** Calls `visit` on each subschema that validation can reach, before reading it. Throws `SchemaError`. */
export function normalizeSchema(document: Schema, visit?: (node: SchemaNode) => void): Definitions {
  const index = new SchemaIndex(document);
  const targets: { node: SchemaNode; scope: DynamicScope }[] = [];
  const targetIndexes = new Map<string, number>();
  const distinctTargets = new Set<SchemaNode>();

  function addTarget(node: SchemaNode, outerScope: DynamicScope): string {
    const scope = enterResource(outerScope, node);
    const key = JSON.stringify([node.pointer, [...scope].map(([name, { pointer }]) => [name, pointer]).sort()]);
    const targetIndex = targetIndexes.getOrInsertComputed(key, () => targets.push({ node, scope }) - 1);
    if (targets.length - distinctTargets.add(node).size > MAX_SCOPE_COPIES) {
      throw new SchemaError(`its dynamic anchors combine into more than ${MAX_SCOPE_COPIES} dynamic scopes`);
    }
    return `${REFERENCE_PREFIX}${targetIndex}`;
  }

  function resolveTarget(node: SchemaNode, keyword: string, reference: string, scope: DynamicScope): SchemaNode {
    const target = index.resolveReference(node, reference);
    const anchor = splitReference(reference).fragment;
    const isDynamic = keyword === '$dynamicRef' ? anchor !== '' : keyword === '$recursiveRef';
    return isDynamic && target.resource.dynamicAnchors.has(anchor) ? (scope.get(anchor) ?? target) : target;
  }

  function normalizeNode(node: SchemaNode, outerScope: DynamicScope): Schema {
    if (!isObject(node.schema)) return node.schema;
    visit?.(node);
    const scope = enterResource(outerScope, node);
    const keywords = getEffectiveKeywords(node);
    const [reference, ...otherReferences] = referenceKeywords
      .filter((keyword) => keyword in keywords)
      .map((keyword) => ({ $ref: addTarget(resolveTarget(node, keyword, String(keywords[keyword]), scope), scope) }));
    const normalized = mapSubschemas(
      filterKeywords(
        keywords,
        (keyword) => !referenceKeywords.some((referenceKeyword) => referenceKeyword === keyword),
      ),
      (subschema, path) => normalizeNode(index.getDescendant(node, path, subschema), scope),
    );
    return expandNullable(appendAllOf({ ...upgradeKeywords(normalized), ...reference }, ...otherReferences));
  }

  addTarget(index.root, new Map());
  const definitions: Definitions = [];
  // `normalizeNode` appends to `targets` during this loop.
  for (const { node, scope } of targets) definitions.push(normalizeNode(node, scope));
  return definitions;
}

function enterResource(scope: DynamicScope, { resource }: SchemaNode): DynamicScope {
  return resource.dynamicAnchors.size === 0 ? scope : new Map([...resource.dynamicAnchors, ...scope]);
}

export function getReferenceTarget(definitions: Definitions, reference: unknown): Schema | undefined {
  return definitions[Number(String(reference).slice(REFERENCE_PREFIX.length))];
}

/** Returns `definitions` as one self-contained schema. */
export function buildDocument(definitions: Definitions): { $defs: Record<number, Schema>; $ref: string } {
  return { $defs: { ...definitions }, $ref: `${REFERENCE_PREFIX}0` };
}
