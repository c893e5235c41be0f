import type { Activation } from '../protocol/activation.ts';
import type { CatalogChange } from '../protocol/admin-api.ts';
import { ParleyError } from '../protocol/errors.ts';
import { mergeDocument } from './merge.ts';
import { parseCatalogDocument } from './parse-document.ts';
import { findReferenceIssues } from './references.ts';
import { assertSupportedFormat, EMPTY_CATALOG, type StoredCatalog } from './stored.ts';
import { findDefinitionIssues } from './validate-definitions.ts';

export { type StoredCatalog, toDocument } from './stored.ts';

export interface ApplyResult {
  /** The merged catalog. If `changes` is empty, it is the input catalog at the same version. */
  stored: StoredCatalog;
  changes: CatalogChange[];
  /** By queue name. Activations are stored as separate records, so neither `stored` nor `changes` includes them. */
  activations: Map<string, Activation>;
}

/**
 * Merges `input` into `stored` by name, or throws `invalid_catalog` with every validation issue and changes nothing.
 */
export async function applyDocument(stored: StoredCatalog | undefined, input: unknown): Promise<ApplyResult> {
  const before = stored ?? EMPTY_CATALOG;
  assertSupportedFormat(before);
  const { document, issues: schemaIssues, invalidPaths } = parseCatalogDocument(input);
  const { after, changes } = mergeDocument(before, document);
  const errors = [
    ...schemaIssues,
    ...(await findDefinitionIssues(before, document)),
    ...findReferenceIssues(before, after, invalidPaths),
  ];
  if (errors.length > 0) {
    const summaries = errors.slice(0, 3).map(({ path, message }) => `${path || 'the document'}: ${message}`);
    const suffix = errors.length > 3 ? `; and ${errors.length - 3} more` : '';
    throw new ParleyError(
      'invalid_catalog',
      `The catalog was rejected, and nothing changed. ${summaries.join('; ')}${suffix}`,
      { errors },
    );
  }
  const activations = new Map<string, Activation>();
  for (const [name, queue] of Object.entries(document.queues ?? {})) {
    if (queue?.activation) activations.set(name, queue.activation);
  }
  return { stored: after, changes, activations };
}
