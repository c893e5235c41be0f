import { quoteText } from '../../protocol/errors.ts';
import type { XsdSource } from '../definitions.ts';
import { type Libxml, XmlError, XSD_NAMESPACE, type XsdFile } from './libxml.ts';
import { createMissingError, type Resolution, resolveLocations, type XsdDocument } from './xsd-locations.ts';

const SCHEMA_LOCATION =
  /(<(?:[^\s<>:]+:)?(include|import|redefine)\s(?:[^<>]*?\s)?)schemaLocation\s*=\s*(?:"([^"]*)"|'([^']*)')/g;

/**
 * Compiles a list of XSDs as one schema, and returns its handle. Throws `XmlError`.
 * libxml2 compiles one document, so this generates one that imports each namespace, with all of its documents.
 */
export function compileXsdSet(libxml: Libxml, sources: XsdSource[]): number {
  const documents = sources.map((source, index): XsdDocument => {
    const { path, text } = typeof source === 'string' ? { path: undefined, text: source } : source;
    const label = path === undefined ? `schema${sources.length > 1 ? `[${index}]` : ''}` : quoteText(path);
    return { label, path, text, ...libxml.readOutline({ label, text }) };
  });
  const resolution = resolveLocations(documents);
  const roots = findNamespaceRoots(documents, resolution);
  assertImportsResolve(documents, roots);
  assertUnambiguous(roots, resolution);

  const getUri = (document: XsdDocument) => `parley:${documents.indexOf(document)}`;
  const files = new Map<string, XsdFile>(
    documents.map((document) => [
      getUri(document),
      { label: document.label, text: rewriteLocations(document, resolution, getUri) },
    ]),
  );
  const directives = [...roots].map(([namespace, members], index) => {
    const includes = members.map((member) => `<include schemaLocation="${getUri(member)}"/>`).join('');
    if (namespace === '') return includes;
    const escaped = namespace.replace(/[&<"]/g, (character) => `&#${character.charCodeAt(0)};`);
    const uri = `parley:namespace-${index}`;
    files.set(uri, { text: `<schema xmlns="${XSD_NAMESPACE}" targetNamespace="${escaped}">${includes}</schema>` });
    return `<import namespace="${escaped}" schemaLocation="${uri}"/>`;
  });
  return libxml.compile(`<schema xmlns="${XSD_NAMESPACE}">${directives.join('')}</schema>`, files);
}

/** Returns `documents` and all that they include or redefine, at any depth. */
function findReachable(documents: XsdDocument[], { targets }: Resolution): Set<XsdDocument> {
  const reachable = new Set(documents);
  for (const { references } of reachable) {
    for (const target of references.flatMap((reference) => targets.get(reference) ?? [])) reachable.add(target);
  }
  return reachable;
}

/**
 * Returns the documents to include for each namespace. That omits a redefined document, and a document without a
 * target namespace that takes the namespace of another by being included.
 */
function findNamespaceRoots(documents: XsdDocument[], resolution: Resolution): Map<string, XsdDocument[]> {
  const redefined = new Set(
    [...resolution.targets].flatMap(([{ kind }, target]) => (kind === 'redefine' ? [target] : [])),
  );
  const qualified = findReachable(
    documents.filter(({ namespace }) => namespace !== ''),
    resolution,
  );
  const importsNoNamespace = documents.some(({ references }) =>
    references.some(({ kind, namespace }) => kind === 'import' && namespace === ''),
  );
  const isRoot = (document: XsdDocument) =>
    !redefined.has(document) && (document.namespace !== '' || importsNoNamespace || !qualified.has(document));
  const roots = documents.filter(isRoot);
  const reachable = findReachable(roots, resolution);
  const omitted = documents.find((document) => !reachable.has(document));
  if (omitted) throw new XmlError(`the XSD cannot be used: ${omitted.label} is in a cycle of redefinitions`);
  return Map.groupBy(roots, ({ namespace }) => namespace);
}

/** An import is resolved by its namespace. XSD makes its `schemaLocation` only a hint. */
function assertImportsResolve(documents: XsdDocument[], roots: Map<string, XsdDocument[]>): void {
  for (const source of documents) {
    const missing = source.references.find(
      ({ kind, namespace, location }) => kind === 'import' && location !== undefined && !roots.has(namespace),
    );
    if (missing) throw createMissingError(source, missing);
  }
}

/** The choice of an ambiguous target has no effect if each namespace that includes it includes all the candidates. */
function assertUnambiguous(roots: Map<string, XsdDocument[]>, resolution: Resolution): void {
  for (const members of roots.values()) {
    const reachable = findReachable(members, resolution);
    for (const { source, reference, candidates } of resolution.ambiguous) {
      if (!reachable.has(source)) continue;
      if (reference.kind === 'include' && candidates.every((candidate) => reachable.has(candidate))) continue;
      const labels = candidates.slice(0, 5).map(({ label }) => label);
      throw new XmlError(
        `the XSD cannot be used: ${source.label} refers to ${quoteText(reference.location ?? '')}, which could be ${labels.join(' or ')}. Give each XSD as {path, text}`,
      );
    }
  }
}

/** Edits the text, since serializing a parsed document would change the line numbers in error messages. */
function rewriteLocations(
  { text, references }: XsdDocument,
  { targets }: Resolution,
  getUri: (document: XsdDocument) => string,
): string {
  // The text is Unicode by now, whatever its declaration says.
  const undeclared = text.replace(/^\uFEFF?<\?xml\s[^>]*\?>/, '');
  return undeclared.replace(SCHEMA_LOCATION, (match, tagStart, kind, doubleQuoted, singleQuoted) => {
    if (kind === 'import') return tagStart;
    const location = String(doubleQuoted ?? singleQuoted)
      .replaceAll('&amp;', '&')
      .trim();
    const reference = references.find((candidate) => candidate.kind === kind && candidate.location === location);
    const target = reference && targets.get(reference);
    return target ? `${tagStart}schemaLocation="${getUri(target)}"` : match;
  });
}
