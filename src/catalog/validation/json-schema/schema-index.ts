import { isDeepStrictEqual } from 'node:util';
import { quoteText } from '../../../protocol/errors.ts';
import { type Draft, findDraft, LATEST_DRAFT } from './drafts.ts';
import { isObject, isSchema, mapSubschemas, type Schema } from './keywords.ts';

/** A schema that has its own base URI: the root, or a subschema with an `$id`. */
export interface Resource {
  uri: string;
  /** The JSON Pointer of its root in the document. */
  pointer: string;
  draft: Draft;
  anchors: Map<string, SchemaNode>;
  /** `$recursiveAnchor` has the empty name. */
  dynamicAnchors: Map<string, SchemaNode>;
}

export interface SchemaNode {
  schema: Schema;
  /** Its JSON Pointer in the document. */
  pointer: string;
  resource: Resource;
}

/** An unusable schema. The message is a clause about the catalog's `schema` value. */
export class SchemaError extends Error {}

const DEFAULT_BASE_URI = 'parley://schema/';

/** The subschemas and identifiers of one document. References resolve against it and nothing else. */
export class SchemaIndex {
  readonly root: SchemaNode;
  readonly #nodesByPointer = new Map<string, SchemaNode>();
  readonly #resourceRoots = new Map<string, SchemaNode[]>();

  constructor(document: Schema) {
    this.root = this.#addNode(document, '');
  }

  /** Returns the node of `schema`, which is at `path` below `parent`. */
  getDescendant(parent: SchemaNode, path: string[], schema: Schema): SchemaNode {
    const pointer = appendPointer(parent.pointer, path);
    return this.#nodesByPointer.get(pointer) ?? this.#addNode(schema, pointer, parent.resource);
  }

  resolveReference(source: SchemaNode, reference: string): SchemaNode {
    const { address, fragment } = splitReference(reference);
    const [root, ...duplicates] =
      address === ''
        ? [this.#nodesByPointer.get(source.resource.pointer)]
        : (this.#resourceRoots.get(resolveUri(address, source.resource.uri)) ?? []);
    const prefix = `can't resolve reference ${quoteText(reference)} at schema${source.pointer}`;
    if (!root) throw new SchemaError(`${prefix}: no subschema has that "$id", and no file or URL is ever read`);
    // Generators repeat a subschema, with its `$id`, wherever it is used.
    if (duplicates.some((duplicate) => !isDeepStrictEqual(duplicate?.schema, root.schema))) {
      throw new SchemaError(`${prefix}: different subschemas have that "$id"`);
    }
    const isPointer = fragment === '' || fragment.startsWith('/');
    const target = isPointer ? this.#followPointer(root, fragment) : root.resource.anchors.get(fragment);
    if (!target) throw new SchemaError(`${prefix}: there is no subschema at that fragment`);
    return target;
  }

  #followPointer(root: SchemaNode, pointer: string): SchemaNode | undefined {
    let ancestor = root;
    let path: string[] = [];
    let value: unknown = root.schema;
    for (const segment of pointer.split('/').slice(1)) {
      const key = segment.replaceAll('~1', '/').replaceAll('~0', '~');
      if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
      value = (value as Record<string, unknown>)[key];
      path.push(key);
      const node = this.#nodesByPointer.get(appendPointer(ancestor.pointer, path));
      if (node) [ancestor, path] = [node, []];
    }
    return isSchema(value) ? this.getDescendant(ancestor, path, value) : undefined;
  }

  #addNode(schema: Schema, pointer: string, parent?: Resource): SchemaNode {
    const keywords = isObject(schema) ? schema : {};
    const draft = findDraft(keywords.$schema) ?? parent?.draft ?? LATEST_DRAFT;
    const id = parent && ignoresSiblings(schema, draft) ? undefined : keywords[draft === 4 ? 'id' : '$id'];
    const { address, fragment } = splitReference(typeof id === 'string' ? id : '');
    const uri = address === '' ? undefined : resolveUri(address, parent?.uri ?? DEFAULT_BASE_URI);
    const resource: Resource =
      parent && (uri === undefined || (uri === parent.uri && fragment !== ''))
        ? parent
        : { uri: uri ?? DEFAULT_BASE_URI, pointer, draft, anchors: new Map(), dynamicAnchors: new Map() };
    const node = { schema, pointer, resource };
    this.#nodesByPointer.set(pointer, node);
    if (resource !== parent) {
      this.#resourceRoots.getOrInsert(resource.uri, []).push(node);
    }

    for (const anchor of [fragment, keywords.$anchor, keywords.$dynamicAnchor]) {
      if (typeof anchor === 'string' && anchor !== '' && !anchor.startsWith('/')) addAnchor(node, anchor);
    }
    if (typeof keywords.$dynamicAnchor === 'string') resource.dynamicAnchors.set(keywords.$dynamicAnchor, node);
    if (keywords.$recursiveAnchor === true && resource !== parent) resource.dynamicAnchors.set('', node);

    mapSubschemas(keywords, (subschema, path) => this.getDescendant(node, path, subschema));
    const containers = [
      [['$defs'], keywords.$defs],
      [['definitions'], keywords.definitions],
      [['components', 'schemas'], isObject(keywords.components) && keywords.components.schemas],
    ] as const;
    for (const [path, definitions] of containers) {
      for (const [name, definition] of Object.entries(isObject(definitions) ? definitions : {})) {
        if (isSchema(definition)) this.getDescendant(node, [...path, name], definition);
      }
    }
    return node;
  }
}

/** Up to draft-07, the keywords beside a `$ref` have no effect. */
export function ignoresSiblings(schema: Schema, draft: Draft): boolean {
  return draft <= 7 && isObject(schema) && schema.$ref !== undefined;
}

function addAnchor(node: SchemaNode, anchor: string): void {
  const existing = node.resource.anchors.get(anchor);
  if (existing && !isDeepStrictEqual(existing.schema, node.schema)) {
    throw new SchemaError(
      `schema${existing.pointer} and schema${node.pointer} both have the anchor ${quoteText(anchor)}`,
    );
  }
  node.resource.anchors.set(anchor, node);
}

function appendPointer(pointer: string, path: string[]): string {
  return pointer + path.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/** Splits a URI reference at `#`, and percent-decodes the fragment. */
export function splitReference(reference: string): { address: string; fragment: string } {
  const [address = '', ...rest] = reference.split('#');
  const fragment = rest.join('#');
  try {
    return { address, fragment: decodeURIComponent(fragment) };
  } catch {
    // Generators put definition names such as `100%` in a fragment without encoding them.
    return { address, fragment };
  }
}

/** A base such as a URN cannot resolve a relative `address`, which then identifies the resource by itself. */
function resolveUri(address: string, baseUri: string): string {
  return URL.parse(address, URL.canParse(baseUri) ? baseUri : DEFAULT_BASE_URI)?.href ?? address;
}
