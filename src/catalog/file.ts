import { readFile } from 'node:fs/promises';
import { extname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { CatalogDocument } from '../protocol/catalog-document.ts';
import { ParleyError, type ValidationIssue } from '../protocol/errors.ts';
import { catalogOf, isContract, isService } from './define.ts';
import { parseCatalogDocument } from './parse-document.ts';
import { parseYamlCatalog } from './yaml.ts';

export interface CatalogFile {
  document: CatalogDocument;
  /**
   * Returns `file:line` for an issue's `path`, or for its nearest ancestor in the file. For a code file, returns
   * `file`.
   */
  locate(path: string): string;
}

/** Reads a YAML, JSON or code file. A syntax or schema error throws `invalid_catalog`, with the file and line. */
export async function readCatalogFile(file: string): Promise<CatalogFile> {
  const bytes = await readFile(file).catch((error: NodeJS.ErrnoException) => {
    throw createFileError(
      [{ path: '', message: error.code === 'ENOENT' ? 'there is no such file' : error.message }],
      () => file,
    );
  });
  const { value, lines } = /^\.[cm]?[jt]s$/i.test(extname(file))
    ? await importCodeFile(file)
    : parseTextFile(file, bytes);
  const locate = (path: string): string => {
    let ancestorPath = path;
    while (ancestorPath && !lines?.has(ancestorPath)) ancestorPath = ancestorPath.replace(/[.[]?[^.[]*$/, '');
    return lines ? `${file}:${lines.get(ancestorPath)}` : file;
  };
  const { issues } = parseCatalogDocument(value);
  if (issues.length > 0) {
    const sortedIssues = issues.toSorted((a, b) => (lines?.get(a.path) ?? 0) - (lines?.get(b.path) ?? 0));
    throw createFileError(sortedIssues, ({ path }) => locate(path));
  }
  return { document: value as CatalogDocument, locate };
}

export async function loadCatalogFile(file: string): Promise<CatalogDocument> {
  return (await readCatalogFile(file)).document;
}

/** Creates an `invalid_catalog` error with one line per issue, in a compiler's `location: message` format. */
export function createFileError<Issue extends ValidationIssue>(
  errors: Issue[],
  getLocation: (issue: Issue) => string,
): ParleyError {
  const lines = errors.map((issue) => [getLocation(issue), issue.path, issue.message].filter(Boolean).join(': '));
  return new ParleyError('invalid_catalog', lines.join('\n'), { errors });
}

type LoadedDocument = { value: unknown; lines?: Map<string, number> };

function parseTextFile(file: string, bytes: Uint8Array): LoadedDocument {
  let text = legacyHookDecode(bytes).replace(/\r\n?/g, '\n');
  const undecodableOffset = text.search(/[\0\uFFFD]/);
  if (undecodableOffset !== -1) {
    const line = text.slice(0, undecodableOffset).split('\n').length;
    throw createFileError(
      [{ path: '', message: 'this is not UTF-8 text. Save the file as UTF-8' }],
      () => `${file}:${line}`,
    );
  }
  if (/^\.jsonc?$/i.test(extname(file))) {
    // The YAML parser reads the result, so `//` after a colon is kept as part of an unquoted or single-quoted URL.
    const stringOrComment = /("[^"\\\n]*(?:\\.[^"\\\n]*)*")|(?<!:)\/\/.*|\/\*[\s\S]*?\*\//g;
    text = text.replace(stringOrComment, (comment, string?: string) => string ?? comment.replace(/.+/g, ' '));
  }
  const { value, lines, issues } = parseYamlCatalog(text);
  if (issues.length > 0) throw createFileError(issues, ({ line }) => `${file}:${line}`);
  if (value === null) throw createFileError([{ path: '', message: 'the file is empty' }], () => `${file}:1`);
  return { value, lines };
}

/**
 * Loads the document exported as `catalog` or by default, or else builds one from the exported services and contracts.
 */
async function importCodeFile(file: string): Promise<LoadedDocument> {
  const { tsImport } = await import('tsx/esm/api');
  try {
    const module = await tsImport(pathToFileURL(resolve(file)).href, import.meta.url);
    // Outside an ES module package, the file's exports are under `default`.
    const exported: Record<string, unknown> = module.default?.__esModule ? module.default : module;
    const document = [exported.catalog, exported.default].find(isDocument);
    if (document) return { value: document };
    const definitions = Object.values(exported)
      .flat()
      .filter((value) => isService(value) || isContract(value));
    if (definitions.length === 0) throw new Error('it exports no service(), no contract() and no `catalog`');
    return { value: catalogOf(definitions) };
  } catch (error) {
    const { errors, message } = error as ParleyError;
    throw createFileError(error instanceof ParleyError && errors ? errors : [{ path: '', message }], () => file);
  }
}

function isDocument(value: unknown): boolean {
  return (
    typeof value === 'object' && value !== null && !Array.isArray(value) && !isService(value) && !isContract(value)
  );
}
