import { formatSuggestion, quoteText, type ValidationIssue } from '../protocol/errors.ts';
import {
  DEFAULT_NAME,
  type Entry,
  findSharedType,
  getBodyShape,
  indexByName,
  isLive,
  listAcceptances,
  type Section,
  type StoredCatalog,
  type StoredType,
} from './stored.ts';

/** Computing a suggestion scans every known name, so only the first issues get one. */
const MAX_SUGGESTIONS = 25;

type EntriesByName = ReadonlyMap<string, Entry<unknown>>;

export interface DefinitionName {
  section: Section;
  name: string;
}

/** A validation issue that retiring one definition, or keeping another live, would resolve. */
export type Conflict =
  | { kind: 'retired'; referrer: DefinitionName; candidates: DefinitionName[] }
  | { kind: 'serviceAndRoute'; name: string };

/**
 * Returns the issues between the definitions of a merged catalog.
 * `invalidPaths` lists definitions, such as `queues.orders`, that failed schema validation. They are assumed to exist.
 */
export function findReferenceIssues(
  before: StoredCatalog,
  after: StoredCatalog,
  invalidPaths: ReadonlySet<string>,
): ValidationIssue[] {
  return [...checkReferences(after, invalidPaths).issues, ...findFormatChangeIssues(before, after, invalidPaths)];
}

export function listConflicts(catalog: StoredCatalog): Conflict[] {
  return checkReferences(catalog, new Set()).conflicts;
}

function checkReferences(
  after: StoredCatalog,
  invalidPaths: ReadonlySet<string>,
): { issues: ValidationIssue[]; conflicts: Conflict[] } {
  const issues: ValidationIssue[] = [];
  const conflicts: Conflict[] = [];
  /** The definition that is being checked. */
  let referrer: DefinitionName;
  const addIssue = (path: string, message: string) => issues.push({ path, message });

  function checkReference(
    path: string,
    kind: string,
    name: string,
    candidates: EntriesByName,
    ...sections: Section[]
  ): void {
    if (isLive(candidates.get(name)) || sections.some((section) => invalidPaths.has(`${section}.${name}`))) return;
    if (candidates.has(name)) {
      conflicts.push({ kind: 'retired', referrer, candidates: sections.map((section) => ({ section, name })) });
      return void addIssue(path, `the ${kind} ${quoteText(name)} is retired, but this still uses it`);
    }
    const liveEntries = issues.length < MAX_SUGGESTIONS ? [...candidates.values()].filter(isLive) : [];
    addIssue(path, `there is no ${kind} ${quoteText(name)}.${formatSuggestion(name, indexByName(liveEntries).keys())}`);
  }

  const sharedTypes = indexByName(after.messageTypes);
  for (const contract of after.contracts.filter(isLive)) {
    referrer = { section: 'contracts', name: contract.name };
    const types = indexByName(contract.definition);
    const liveEntries = contract.definition.filter(isLive);
    for (const type of liveEntries) {
      const path = `contracts.${contract.name}.${type.name}`;
      if (findSharedType(type, sharedTypes))
        checkReference(path, 'shared type', type.name, sharedTypes, 'messageTypes');
      for (const [index, reply] of (type.definition.replies ?? []).entries()) {
        checkReference(`${path}.replies[${index}]`, 'message type', reply, types);
        const { sentBy } = type.definition;
        if (sentBy !== 'any' && isLive(types.get(reply)) && types.get(reply)?.definition.sentBy === sentBy) {
          addIssue(
            `${path}.replies[${index}]`,
            `${quoteText(reply)} cannot be a reply: the ${sentBy} sends both it and the request`,
          );
        }
      }
    }
    if (!hasInitialType(liveEntries))
      addIssue(`contracts.${contract.name}`, 'it needs a type that the initiator may send and that is not a reply');
  }

  const contracts: EntriesByName = indexByName<Entry<unknown>>([
    { name: DEFAULT_NAME, definition: [] },
    ...after.contracts,
  ]);
  const queues = indexByName(after.queues);
  const services = indexByName(after.services);
  const initiators: EntriesByName = indexByName<Entry<unknown>>([
    ...after.routes,
    ...after.services,
    ...after.routes.filter(isLive),
  ]);
  for (const { name, definition } of after.services.filter(isLive)) {
    referrer = { section: 'services', name };
    const path = `services.${name}`;
    checkReference(definition.queue ? `${path}.queue` : path, 'queue', definition.queue ?? name, queues, 'queues');
    const seenContracts = new Set<string>();
    for (const [index, accepted] of listAcceptances(definition).entries()) {
      const acceptancePath = `${path}.contracts[${index}]`;
      checkReference(acceptancePath, 'contract', accepted.name, contracts, 'contracts');
      if (seenContracts.has(accepted.name)) addIssue(acceptancePath, `${quoteText(accepted.name)} is listed twice`);
      seenContracts.add(accepted.name);
      if (accepted.queue) checkReference(`${acceptancePath}.queue`, 'queue', accepted.queue, queues, 'queues');
      for (const [initiatorIndex, initiator] of (accepted.from ?? []).entries()) {
        checkReference(
          `${acceptancePath}.from[${initiatorIndex}]`,
          'service',
          initiator,
          initiators,
          'services',
          'routes',
        );
      }
    }
  }

  const peers = indexByName(after.peers);
  for (const { name, definition } of after.routes.filter(isLive)) {
    referrer = { section: 'routes', name };
    if (isLive(services.get(name))) {
      conflicts.push({ kind: 'serviceAndRoute', name });
      addIssue(`routes.${name}`, `${quoteText(name)} is also a service here. Retire one of the two with null`);
    }
    for (const [index, peer] of definition.entries())
      checkReference(`routes.${name}[${index}]`, 'peer', peer, peers, 'peers');
  }
  return { issues, conflicts };
}

function hasInitialType(types: StoredType[]): boolean {
  const replies = new Set(types.flatMap((type) => type.definition.replies ?? []));
  return types.some((type) => type.definition.sentBy !== 'target' && !replies.has(type.name));
}

/** Reports each type whose format changes. Retired types are included, since open conversations still send them. */
function findFormatChangeIssues(
  before: StoredCatalog,
  after: StoredCatalog,
  invalidPaths: ReadonlySet<string>,
): ValidationIssue[] {
  const [sharedBefore, sharedAfter] = [indexByName(before.messageTypes), indexByName(after.messageTypes)];
  const contracts = indexByName(after.contracts);
  return before.contracts.flatMap((contract) => {
    const types = indexByName(contracts.get(contract.name)?.definition ?? []);
    return contract.definition.flatMap((previous) => {
      const type = types.get(previous.name) ?? previous;
      const [previousFormat, format] = [
        getBodyShape(previous, sharedBefore).format ?? 'json',
        getBodyShape(type, sharedAfter).format ?? 'json',
      ];
      if (previousFormat === format || invalidPaths.has(`messageTypes.${previous.name}`)) return [];
      const owner = findSharedType(type, sharedAfter) ? 'messageTypes' : `contracts.${contract.name}`;
      const message = `its format in ${quoteText(contract.name)} cannot change from ${previousFormat} to ${format}, since waiting messages would reach handlers in the wrong shape. Add a type with a new name`;
      return { path: `${owner}.${previous.name}.format`, message };
    });
  });
}
