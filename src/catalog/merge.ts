import { isDeepStrictEqual } from 'node:util';
import type { CatalogChange } from '../protocol/admin-api.ts';
import type { ParsedDocument, ServiceEntry } from '../protocol/catalog-document.ts';
import { DEFAULT_DUE_SHARDS } from '../protocol/limits.ts';
import {
  DEFAULT_SHARDS,
  type Entry,
  indexByName,
  isLive,
  listAcceptances,
  type StoredCatalog,
  type StoredType,
  type WithHistory,
} from './stored.ts';

type NamedDefinitions<Definition> = [name: string, definition: Definition | null][];

/** Returns the catalog after applying `document`, and the changes. It validates nothing: see `references.ts`. */
export function mergeDocument(
  before: StoredCatalog,
  document: ParsedDocument,
): { after: StoredCatalog; changes: CatalogChange[] } {
  const version = before.version + 1;
  const changes: CatalogChange[] = [];

  function mergeByName<Definition>(
    path: string,
    entries: Entry<Definition>[],
    updates: NamedDefinitions<Definition>,
  ): Entry<Definition>[] {
    const merged = indexByName(entries);
    for (const [name, definition] of updates) {
      const previous = merged.get(name);
      const recordChange = (change: CatalogChange['change']) => changes.push({ change, path: `${path}.${name}` });
      if (definition === null) {
        if (!previous || !isLive(previous)) continue;
        merged.set(name, { ...previous, retiredIn: version });
        recordChange('retired');
      } else if (!isLive(previous) || !isDeepStrictEqual(previous?.definition, definition)) {
        merged.set(name, { name, definition });
        recordChange(isLive(previous) ? 'changed' : 'added');
      }
    }
    return [...merged.values()];
  }

  function mergeContracts(): StoredCatalog['contracts'] {
    const merged = indexByName(before.contracts);
    for (const [name, types] of listDefinitions(document.contracts)) {
      const previous = merged.get(name);
      const firstChangeIndex = changes.length;
      if (types === null) {
        if (previous) merged.set(name, mergeByName('contracts', [previous], [[name, null]])[0] ?? previous);
        continue;
      }
      const omittedTypes = (previous?.definition ?? []).filter((type) => !Object.hasOwn(types, type.name));
      const updates = [...listDefinitions(types), ...omittedTypes.map((type): [string, null] => [type.name, null])];
      const definition = mergeByName(`contracts.${name}`, previous?.definition ?? [], updates);
      merged.set(name, { name, definition: withFormerReplies(definition, previous?.definition ?? [], version) });
      // A new contract is one change, however many types it has.
      if (!isLive(previous))
        changes.splice(firstChangeIndex, changes.length, { change: 'added', path: `contracts.${name}` });
    }
    return [...merged.values()];
  }

  // A lower count is ignored. Rejecting it would make the rollback of a deployment fail.
  const addsDueShards = (document.dueShards ?? 0) > (before.dueShards ?? DEFAULT_DUE_SHARDS);
  if (addsDueShards) changes.push({ change: 'changed', path: 'dueShards' });
  const dueShards = addsDueShards ? document.dueShards : before.dueShards;

  const after: StoredCatalog = {
    format: 1,
    version,
    ...(dueShards && { dueShards }),
    messageTypes: mergeByName('messageTypes', before.messageTypes, listDefinitions(document.messageTypes)),
    contracts: mergeContracts(),
    queues: mergeByName('queues', before.queues, listQueueUpdates(before, document)),
    services: withHistory(
      mergeByName('services', before.services, listDefinitions(document.services)),
      before.services,
      listServiceQueues,
    ),
    peers: mergeByName('peers', before.peers, listDefinitions(document.peers)),
    routes: withHistory(
      mergeByName('routes', before.routes, listDefinitions(document.routes)),
      before.routes,
      (route) => route.definition,
    ),
  };
  return { after: changes.length > 0 ? after : before, changes };
}

function listDefinitions<Definition>(section: Record<string, Definition | null> = {}): NamedDefinitions<Definition> {
  return Object.entries(section);
}

/** Returns the document's queues in stored form, plus the default queue of each service that has no live one yet. */
function listQueueUpdates(
  before: StoredCatalog,
  document: ParsedDocument,
): NamedDefinitions<StoredCatalog['queues'][number]['definition']> {
  const previous = indexByName(before.queues);
  const updates = new Map(listDefinitions(document.queues));
  for (const [name, definition] of listDefinitions(document.services)) {
    const needsDefaultQueue = definition !== null && listServiceQueues({ name, definition }).includes(name);
    if (needsDefaultQueue && !updates.has(name) && !isLive(previous.get(name))) updates.set(name, {});
  }
  return [...updates].map(([name, queue]) => {
    if (queue === null) return [name, null];
    const { activation: _activation, ...options } = queue;
    // A lower `shards` is ignored. Rejecting it would make the rollback of a deployment fail.
    const previousShards = previous.has(name) ? (previous.get(name)?.definition.shards ?? DEFAULT_SHARDS) : 0;
    const shards = Math.max(previousShards, options.shards ?? (previousShards || DEFAULT_SHARDS));
    return [name, shards === (options.shards ?? DEFAULT_SHARDS) ? options : { ...options, shards }];
  });
}

function withFormerReplies(types: StoredType[], before: StoredType[], droppedIn: number): StoredType[] {
  const previous = indexByName(before);
  return types.map((type) => {
    const { definition, formerReplies: earlierReplies = [] } = previous.get(type.name) ?? {};
    const formerReplies = [
      ...earlierReplies,
      ...(definition?.replies ?? []).map((name) => ({ name, droppedIn })),
    ].filter(({ name }) => !type.definition.replies?.includes(name));
    return formerReplies.length > 0 ? { ...type, formerReplies } : type;
  });
}

export function listServiceQueues({ name, definition }: Entry<ServiceEntry>): string[] {
  return [definition.queue ?? name, ...listAcceptances(definition).flatMap((acceptance) => acceptance.queue ?? [])];
}

function withHistory<Definition>(
  entries: Entry<Definition>[],
  before: WithHistory<Definition>[],
  listUsedNames: (entry: Entry<Definition>) => string[],
): WithHistory<Definition>[] {
  const previous = indexByName(before);
  return entries.map((entry) => ({
    ...entry,
    used: [...new Set([...(previous.get(entry.name)?.used ?? []), ...listUsedNames(entry)])],
  }));
}
