import { type Duration, toMs } from '../protocol/duration.ts';
import { quoteText } from '../protocol/errors.ts';
import { DEFAULT_DUE_SHARDS } from '../protocol/limits.ts';
import type { Catalog, Contract, MessageType } from './catalog.ts';
import {
  assertSupportedFormat,
  DEFAULT_NAME,
  DEFAULT_SHARDS,
  EMPTY_CATALOG,
  type Entry,
  getBodyShape,
  indexByName,
  isLive,
  listAcceptances,
  type StoredCatalog,
  type StoredType,
} from './stored.ts';
import { loadBodyValidatorFactory } from './validation/body-validator.ts';

const DEFAULT_CONTRACT: Entry<StoredType[]> = {
  name: DEFAULT_NAME,
  definition: [{ name: DEFAULT_NAME, definition: { sentBy: 'any' } }],
};

/** Resolves names and fills in defaults. Validators are loaded only if some type needs them, and compile on first use. */
export async function resolveCatalog(stored: StoredCatalog = EMPTY_CATALOG): Promise<Catalog> {
  assertSupportedFormat(stored);
  const sharedTypes = indexByName(stored.messageTypes);
  const createBodyValidator = await loadBodyValidatorFactory(
    stored.contracts.flatMap((contract) => contract.definition.map((type) => getBodyShape(type, sharedTypes))),
  );

  function resolveTypes({ name: contract, definition: types }: Entry<StoredType[]>): Contract['types'] {
    const listReplies = (requests: StoredType[]): string[] => requests.flatMap((type) => type.definition.replies ?? []);
    const formerReplies = types.flatMap((type) => type.formerReplies ?? []).map(({ name }) => name);
    const liveReplies = new Set(listReplies(types.filter(isLive)));
    const allReplies = new Set([...listReplies(types), ...formerReplies]);
    return resolveEntries(types, (type): Omit<MessageType, 'name'> => {
      const shape = getBodyShape(type, sharedTypes);
      return {
        sentBy: type.definition.sentBy,
        format: shape.format ?? 'json',
        replies: type.definition.replies ?? [],
        formerReplies: type.formerReplies ?? [],
        // A retired request must not keep a live type from being sent on its own.
        isReply: (isLive(type) ? liveReplies : allReplies).has(type.name),
        mayReply: allReplies.has(type.name),
        replyWithinMs: toOptionalMs(type.definition.replyWithin),
        expiresAfterMs: toOptionalMs(type.definition.expiresAfter),
        validateBody: createBodyValidator(
          shape,
          `The body of ${quoteText(type.name)} in the contract ${quoteText(contract)}`,
        ),
      };
    });
  }

  return {
    version: stored.version,
    dueShards: stored.dueShards ?? DEFAULT_DUE_SHARDS,
    contracts: resolveEntries([DEFAULT_CONTRACT, ...stored.contracts], (contract) => ({
      types: resolveTypes(contract),
    })),
    services: resolveEntries(stored.services, ({ name, definition, used }) => {
      const queue = definition.queue ?? name;
      const accepts = listAcceptances(definition).map(({ name, ...rest }) => [name, { queue, ...rest }] as const);
      return { queue, accepts: new Map(accepts), queues: used };
    }),
    queues: resolveEntries(stored.queues, ({ definition }) => ({
      targetGroups: definition.targetGroups ?? 'none',
      maxAttempts: definition.maxAttempts ?? 10,
      onPoison: definition.onPoison ?? 'quarantine',
      retentionMs: toOptionalMs(definition.retention),
      shards: definition.shards ?? DEFAULT_SHARDS,
    })),
    peers: resolveEntries(stored.peers, ({ definition }) => ({ collect: false, drain: false, ...definition })),
    routes: resolveEntries(stored.routes, ({ definition, used }) => ({ peers: definition, formerPeers: used })),
  };
}

function resolveEntries<Stored extends Entry<unknown>, Resolved>(
  entries: Stored[],
  resolveEntry: (entry: Stored) => Resolved,
): Map<string, Resolved & { name: string; retiredIn?: number }> {
  return new Map(
    entries.map((entry) => [entry.name, { name: entry.name, retiredIn: entry.retiredIn, ...resolveEntry(entry) }]),
  );
}

function toOptionalMs(duration: Duration | undefined): number | undefined {
  return duration === undefined ? undefined : toMs(duration);
}
