import { quoteText } from '../../protocol/errors.ts';
import { XmlError, type XsdOutline, type XsdReference } from './libxml.ts';

export interface XsdDocument extends XsdOutline {
  /** Its path, or else its index in the list, for error messages. */
  label: string;
  path?: string;
  text: string;
}

/** The documents that each `include` and `redefine` refers to. */
export interface Resolution {
  targets: Map<XsdReference, XsdDocument>;
  /** The references whose target is one of several possible documents. */
  ambiguous: { source: XsdDocument; reference: XsdReference; candidates: XsdDocument[] }[];
}

/** The references from one namespace to one file, for which the list gives no path. */
interface UnknownFile {
  name: string;
  source: XsdDocument;
  references: XsdReference[];
  candidates: XsdDocument[];
}

export function createMissingError(source: XsdDocument, { location }: XsdReference): XmlError {
  return new XmlError(
    `the XSD cannot be used: ${source.label} refers to ${quoteText(location ?? '')}, which is not in the list, and no file or URL is ever read`,
  );
}

/** Resolves each location by path, or else by elimination among the documents that have no path. */
export function resolveLocations(documents: XsdDocument[]): Resolution {
  const resolution: Resolution = { targets: new Map(), ambiguous: [] };
  const documentsByUrl = new Map<string | undefined, XsdDocument>();
  for (const document of documents.filter(({ path }) => path !== undefined)) {
    const url = resolvePath(document.path);
    if (documentsByUrl.has(url)) throw new XmlError(`two XSDs have the path ${document.label}`);
    documentsByUrl.set(url, document);
  }

  const unresolved: { source: XsdDocument; reference: XsdReference }[] = [];
  for (const source of documents) {
    for (const reference of source.references.filter(({ kind }) => kind !== 'import')) {
      const target = documentsByUrl.get(resolvePath(reference.location, source.path));
      if (target) resolution.targets.set(reference, target);
      else unresolved.push({ source, reference });
    }
  }

  const pathless = documents.filter(({ path }) => path === undefined);
  // Sorting makes an ambiguous include take a document that includes the fewest others, which avoids cycles.
  pathless.sort((a, b) => a.references.length - b.references.length);
  const locations = new Set(unresolved.map(({ reference }) => stripDotSegments(reference.location)));
  const files = new Map<string, UnknownFile>();
  for (const { source, reference } of unresolved) {
    const name = findShortestSuffix(stripDotSegments(reference.location), locations);
    const key = JSON.stringify([source.namespace, name]);
    const file = files.getOrInsertComputed(key, () => ({ name, source, references: [], candidates: pathless }));
    file.references.push(reference);
    file.candidates = file.candidates.filter((candidate) => canBeTarget(candidate, source, reference));
  }
  assignFiles([...files.values()], resolution);
  return resolution;
}

function canBeTarget(candidate: XsdDocument, source: XsdDocument, { redefinedComponents }: XsdReference): boolean {
  if (candidate === source || (candidate.namespace !== '' && candidate.namespace !== source.namespace)) return false;
  return redefinedComponents.every((component) => candidate.components.has(component));
}

/** Gives each file a different document, starting with the file that has the fewest candidates. */
function assignFiles(files: UnknownFile[], { targets, ambiguous }: Resolution): void {
  const isRedefined = ({ references }: UnknownFile) => Number(references.some(({ kind }) => kind === 'redefine'));
  let remaining = files;
  while (remaining.length > 0) {
    const ranked = remaining.map((file) => ({ file, candidates: getPreferredCandidates(file) }));
    const { file, candidates } = ranked.reduce((best, candidate) =>
      (candidate.candidates.length - best.candidates.length || isRedefined(best.file) - isRedefined(candidate.file)) < 0
        ? candidate
        : best,
    );
    const [target] = candidates;
    for (const reference of file.references) {
      if (!target) throw createMissingError(file.source, reference);
      targets.set(reference, target);
      if (candidates.length > 1) ambiguous.push({ source: file.source, reference, candidates });
    }
    remaining = remaining.filter((candidate) => candidate !== file);
    for (const otherFile of remaining.filter(({ name }) => name !== file.name)) {
      otherFile.candidates = otherFile.candidates.filter((candidate) => candidate !== target);
    }
  }
}

/** A document with no target namespace is a candidate only if none of the source's namespace is left. */
function getPreferredCandidates({ source, candidates }: UnknownFile): XsdDocument[] {
  const sameNamespace = candidates.filter(({ namespace }) => namespace === source.namespace);
  return sameNamespace.length > 0 ? sameNamespace : candidates;
}

/** The result only identifies a document. The base is deep enough for a path that starts with `..`. */
function resolvePath(path = '', sourcePath = ''): string {
  const root = `file:///${'directory/'.repeat(16)}`;
  return URL.parse(path, URL.parse(sourcePath, root)?.href ?? root)?.href ?? path;
}

function stripDotSegments(location = ''): string {
  return location.replaceAll('\\', '/').replace(/^(?:\.\.?\/)+/, '');
}

/** `common/types.xsd` and `types.xsd` are taken to be one file, referred to from two directories. */
function findShortestSuffix(location: string, locations: Set<string>): string {
  const suffixes = location.split('/').map((_, index, segments) => segments.slice(index).join('/'));
  return suffixes.findLast((suffix) => locations.has(suffix)) ?? location;
}
