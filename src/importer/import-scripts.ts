import { applyDocument } from '../catalog/apply.ts';
import type { CatalogDocument } from '../protocol/catalog-document.ts';
import { isProblem } from '../protocol/errors.ts';
import { limits } from '../protocol/limits.ts';
import { translateToCatalog } from './catalog/translate.ts';
import { type Rename, TranslationContext } from './catalog/translation-context.ts';
import { type Finding, Findings } from './findings.ts';
import type { DatabaseScope, Databases } from './server/databases.ts';
import { Interpreter } from './server/interpreter.ts';
import { Session } from './server/session.ts';
import { Cursor } from './sql/cursor.ts';
import { type Script, Sqlcmd } from './sql/sqlcmd.ts';

export interface ImportResult {
  /** Undefined if there are errors, since a partial catalog could be mistaken for a complete one. */
  catalog: CatalogDocument | undefined;
  renames: Rename[];
  /** What was not imported, each with advice. */
  notes: Finding[];
  errors: Finding[];
}

/**
 * Builds the catalog of the objects that `scripts` would leave on an empty SQL Server, if run in order in one SQLCMD
 * session.
 */
export async function importScripts(scripts: Script[], variables: Record<string, string> = {}): Promise<ImportResult> {
  const findings = new Findings();
  const context = new TranslationContext(runScripts(scripts, variables, findings), findings);
  // After a parse error, translating would report every reference to that statement's object as a further error.
  const catalog = findings.errors.size === 0 ? findings.captureError(() => translateToCatalog(context)) : undefined;
  if (catalog && findings.errors.size === 0) await validateCatalog(catalog, context, scripts);

  const fileIndexes = new Map(scripts.map(({ file }, index) => [file, index]));
  const sortFindings = (findingsByKey: Map<string, Finding>): Finding[] =>
    [...findingsByKey.values()].sort(
      (a, b) => (fileIndexes.get(a.file) ?? 0) - (fileIndexes.get(b.file) ?? 0) || a.line - b.line,
    );
  const errors = sortFindings(findings.errors);
  if (errors.length > 0) return { catalog: undefined, renames: [], notes: [], errors };
  return { catalog, renames: context.renames, notes: sortFindings(findings.notes), errors };
}

function runScripts(scripts: Script[], variables: Record<string, string>, findings: Findings): Databases {
  const session = new Session(findings);
  let scope: DatabaseScope = { server: '', database: '' };
  new Sqlcmd(scripts, variables, findings).forEachBatch(({ file, server, tokens }) => {
    const cursor = new Cursor(file, tokens);
    const interpreter = new Interpreter(cursor, session, server === scope.server ? scope : { server, database: '' });
    try {
      findings.captureError(() => interpreter.run());
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      findings.addError(cursor.location, 'The statements here are nested too deeply to follow.');
    }
    scope = interpreter.scope;
  });
  session.close();
  return session.databases;
}

/** Validates `catalog` as the broker would, and reports each issue at the statement that caused it. */
async function validateCatalog(
  catalog: CatalogDocument,
  { locationsByPath, findings }: TranslationContext,
  scripts: Script[],
): Promise<void> {
  const firstLocation = { file: scripts[0]?.file ?? '', line: 1 };
  if (Buffer.byteLength(JSON.stringify(catalog)) > limits.requestBytes) {
    findings.addNote(
      firstLocation,
      'The catalog exceeds the request size limit. Split it and apply the parts, message types first: they merge.',
    );
  }
  try {
    await applyDocument(undefined, catalog);
  } catch (error) {
    if (!isProblem(error, 'invalid_catalog')) throw error;
    for (const { path, message } of error.errors ?? []) {
      const location = locationsByPath.get(path.replace(/\.schema$/, '')) ?? locationsByPath.get(path);
      findings.addError(location ?? firstLocation, `Parley rejects ${path}: ${message}`);
    }
  }
}
