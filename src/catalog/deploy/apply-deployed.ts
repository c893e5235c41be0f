import type { ParsedDocument } from '../../protocol/catalog-document.ts';
import { type ApplyResult, applyDocument } from '../apply.ts';
import { listServiceQueues } from '../merge.ts';
import { parseCatalogDocument } from '../parse-document.ts';
import { assertSupportedFormat, EMPTY_CATALOG, isLive, SECTIONS, type StoredCatalog } from '../stored.ts';
import { type DeployHistory, getPath, resolveConflicts } from './conflicts.ts';
import { detachSharedTypes, preserveFormats } from './shared-types.ts';

export interface AppliedDeployment extends ApplyResult {
  /** The next `DeployHistory.declaredPaths`. */
  declaredPaths: string[];
}

/** Like `applyDocument`, but it also undoes what earlier deploys declared, where that would change the meaning of `input`. */
export async function applyDeployedDocument(
  stored: StoredCatalog | undefined,
  input: unknown,
  history: DeployHistory,
): Promise<AppliedDeployment> {
  const { document, issues } = parseCatalogDocument(input);
  // `applyDocument` throws, and adds the document's other validation issues to the error.
  if (issues.length > 0) await applyDocument(stored, input);
  let base = stored ?? EMPTY_CATALOG;
  assertSupportedFormat(base);
  if (history.isRollback) base = preserveFormats(base, document);

  const resetQueues = listImplicitQueues(document).filter((name) => history.declaredPaths.has(`queues.${name}`));
  const completeDocument = {
    ...document,
    contracts: detachSharedTypes(base, document, history.declaredPaths),
    queues: { ...document.queues, ...Object.fromEntries(resetQueues.map((name) => [name, {}])) },
  };
  const resolved = resolveConflicts(base, completeDocument, history);
  const applied = await applyDocument(base, resolved);

  const declaredPaths = new Set(history.declaredPaths);
  for (const name of resetQueues) declaredPaths.delete(`queues.${name}`);
  for (const section of SECTIONS) {
    for (const [name, definition] of Object.entries(document[section] ?? {})) {
      if (definition) declaredPaths.add(getPath({ section, name }));
    }
    for (const entry of applied.stored[section]) {
      if (!isLive(entry)) declaredPaths.delete(getPath({ section, name: entry.name }));
    }
  }
  return { ...applied, declaredPaths: [...declaredPaths] };
}

/** The queues that `document` defines only by naming a service. They have the default options. */
function listImplicitQueues({ services = {}, queues = {} }: ParsedDocument): string[] {
  return Object.entries(services).flatMap(([name, definition]) =>
    definition && listServiceQueues({ name, definition }).includes(name) && !Object.hasOwn(queues, name) ? [name] : [],
  );
}
