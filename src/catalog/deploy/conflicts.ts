import type { ParsedDocument } from '../../protocol/catalog-document.ts';
import { mergeDocument } from '../merge.ts';
import { type Conflict, type DefinitionName, listConflicts } from '../references.ts';
import { type Entry, isLive, type Section, type StoredCatalog, toDocument } from '../stored.ts';

export interface DeployHistory {
  /** The live definitions that earlier deploys declared, such as `services.Stock`. The others are an operator's. */
  declaredPaths: ReadonlySet<string>;
  /** The document was accepted before. Rejecting it now would leave the stack in UPDATE_ROLLBACK_FAILED. */
  isRollback: boolean;
}

type Sections = Partial<Record<Section, Record<string, unknown>>>;

export const getPath = ({ section, name }: DefinitionName): string => `${section}.${name}`;

/**
 * Extends `document` for the *obsolete* definitions: those that an earlier deploy declared and `document` omits.
 * An obsolete route or peer is retired, and so is any obsolete definition that conflicts with the result. One that a
 * remaining definition refers to stays live. Other conflicts are left for `applyDocument` to report, except in a
 * rollback, which keeps the referenced definition or the operator's.
 */
export function resolveConflicts(
  stored: StoredCatalog,
  document: ParsedDocument,
  history: DeployHistory,
): ParsedDocument {
  const keptDefinitions = new Map<string, DefinitionName>();
  const isMentioned = ({ section, name }: DefinitionName): boolean => Object.hasOwn(document[section] ?? {}, name);
  const isObsolete = (id: DefinitionName): boolean =>
    history.declaredPaths.has(getPath(id)) && !isMentioned(id) && !keptDefinitions.has(getPath(id));
  const findEntry = ({ section, name }: DefinitionName): Entry<unknown> | undefined =>
    (stored[section] as Entry<unknown>[]).find((entry) => entry.name === name);

  function chooseToRetire(conflict: Conflict): DefinitionName | undefined {
    if (conflict.kind === 'retired') return isObsolete(conflict.referrer) ? conflict.referrer : undefined;
    const pair = (['services', 'routes'] as const).map((section) => ({ section, name: conflict.name }));
    const obsolete = pair.find(isObsolete);
    // An operator has replaced the declared definition with the other kind, so the declared one stays retired.
    return obsolete ?? (history.isRollback ? pair.find((id) => !isLive(findEntry(id))) : undefined);
  }

  function chooseToKeep(conflict: Conflict): DefinitionName | undefined {
    if (conflict.kind !== 'retired') return undefined;
    const getRetiredIn = (id: DefinitionName): number => findEntry(id)?.retiredIn ?? Number.MAX_SAFE_INTEGER;
    return conflict.candidates
      .filter((id) => findEntry(id) && !keptDefinitions.has(getPath(id)) && (history.isRollback || isObsolete(id)))
      .toSorted((a, b) => getRetiredIn(b) - getRetiredIn(a))[0];
  }

  /** Returns the document with every retirement that follows from `keptDefinitions`, and its remaining conflicts. */
  function retireObsolete(): { resolved: ParsedDocument; conflicts: Conflict[] } {
    const resolved = structuredClone(document);
    for (const id of keptDefinitions.values()) setDefinition(resolved, id, getLastDefinition(stored, id));
    let retiring: DefinitionName[] = (['routes', 'peers'] as const)
      .flatMap((section) => stored[section].map(({ name }) => ({ section, name })))
      .filter(isObsolete);
    for (;;) {
      for (const id of retiring) setDefinition(resolved, id, null);
      const conflicts = listConflicts(mergeDocument(stored, resolved).after);
      retiring = conflicts.flatMap((conflict) => chooseToRetire(conflict) ?? []);
      if (retiring.length === 0) return { resolved, conflicts };
    }
  }

  for (;;) {
    const { resolved, conflicts } = retireObsolete();
    const referenced = conflicts.flatMap((conflict) => chooseToKeep(conflict) ?? []);
    if (referenced.length === 0) return resolved;
    for (const id of referenced) keptDefinitions.set(getPath(id), id);
  }
}

function setDefinition(document: Sections, { section, name }: DefinitionName, definition: unknown): void {
  document[section] = { ...document[section], [name]: definition };
}

/** The definition in document form, whether it is live or retired. */
function getLastDefinition(stored: StoredCatalog, { section, name }: DefinitionName): unknown {
  const entries = stored[section]
    .filter((entry) => entry.name === name)
    .map((entry) => ({ ...entry, retiredIn: undefined }));
  return toDocument({ ...stored, [section]: entries })[section]?.[name];
}
