import type { Catalog } from '../../catalog/catalog.ts';
import type { IndexEntry, Item, Key } from '../../ports/store.ts';
import { toPeerName } from '../../protocol/transmission-queue.ts';
import { timing } from '../timing.ts';
import type { Endpoint } from './endpoint-types.ts';
import type { GroupRecord } from './group-types.ts';
import { type DueKind, encodeSortableNumber, getPriorityBand, parseGroupName } from './keys.ts';
import type { RecordKind, Records } from './types.ts';

export const PROXY_SHARD_COUNT = 4;

/**
 * The number of shards in each part of the due index. A record in a `due` shard leaves it when ticked. A segment stays
 * in its `recoveryScan` shard, so the sweep keeps a cursor there.
 */
export interface ShardCounts {
  due: number;
  recoveryScan: number;
}

export function getShardCounts({ dueShards }: Pick<Catalog, 'dueShards'>): ShardCounts {
  return { due: dueShards, recoveryScan: 2 * dueShards };
}

export const partitions = {
  ready: (queue: string, shard: number): string => `${queue}#${shard}`,
  due: (shard: number): string => `d${shard}`,
  recoveryScan: (shard: number): string => `b${shard}`,
  quarantined: (queue: string): string => `Q#${queue}`,
  backingOff: (queue: string): string => `B#${queue}`,
  /** Deindexed locks have their own partition of the due index, so that the admin API can list them. */
  longLocks: 'h',
  proxies: (peer: string, shard: number): string => `P#${peer}#${shard}`,
  deadLetters: (queue: string): string => `A#${queue}`,
};

/** Uses the upper 16 bits of the FNV-1a hash, which are better distributed. */
export function computeShard(text: string, shardCount: number): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return (hash >>> 16) % shardCount;
}

/** The earliest time at which an endpoint's tick has work, not counting its maintenance. */
export function getNextEventTime(endpoint: Endpoint): number {
  return Math.min(
    endpoint.retryAt ?? Infinity,
    endpoint.ended || endpoint.expired ? Infinity : (endpoint.expiresAt ?? Infinity),
    ...(endpoint.timers ?? []).map((timer) => (timer.fired ? Infinity : timer.dueAt)),
    ...(endpoint.sentRequests ?? []).map((request) => request.timeoutAt ?? Infinity),
  );
}

/** A record's index entries and TTL, and the time for which its tick is to be scheduled. */
export type Indexing = Pick<Item, 'ready' | 'due' | 'list' | 'ttl'> & { scheduleAt?: number };

/** `Indexing` with the `due` entry's partition still to be chosen, since that depends on the catalog. */
type UnshardedIndexing = Omit<Indexing, 'due'> & { due?: DueEntry };
type DueEntry = { keyspace: 'due' | 'recoveryScan' | 'longLocks'; at: number };

function createDueIndexing(dueAt: number, scheduleAt: number = dueAt): UnshardedIndexing {
  return dueAt === Infinity ? {} : { due: { keyspace: 'due', at: dueAt }, scheduleAt };
}

function getDuePartition({ keyspace }: DueEntry, key: Key, shardCounts: ShardCounts): string {
  if (keyspace === 'longLocks') return partitions.longLocks;
  if (keyspace === 'recoveryScan') return partitions.recoveryScan(computeShard(key.sort, shardCounts.recoveryScan));
  return partitions.due(computeShard(key.partition + key.sort, shardCounts.due));
}

function createReadyEntry({ ready, lock }: GroupRecord, key: Key): IndexEntry | undefined {
  return (
    ready && {
      partition: partitions.ready(parseGroupName(key).queue, ready.shard),
      sort: getPriorityBand(ready.priority) + encodeSortableNumber(ready.orderKey),
      ...(lock && { lockInfo: `${lock.acquiredAt} ${lock.until}` }),
    }
  );
}

/** The entry is the same for every attempt, so the index is written only on the first failure and on recovery. */
function createBlockedEntry({ queue, failure, retryAt, createdAt }: Endpoint): IndexEntry | undefined {
  const quarantinedAt = failure?.quarantinedAt;
  if (quarantinedAt !== undefined)
    return { partition: partitions.quarantined(queue), sort: encodeSortableNumber(quarantinedAt) };
  if (!failure && retryAt === undefined) return undefined;
  return { partition: partitions.backingOff(queue), sort: encodeSortableNumber(createdAt) };
}

function createLongLockIndexing(dueAt: number): UnshardedIndexing {
  return { due: { keyspace: 'longLocks', at: dueAt }, scheduleAt: dueAt };
}

/** Indexes a peer's open conversations by the peer's epoch, so that they can be aborted if it is restored. */
function createProxyEntry({ id, queue, remote, purgeAt }: Endpoint): IndexEntry | undefined {
  if (remote?.epoch === undefined || remote.aborted || purgeAt !== undefined) return undefined;
  return {
    partition: partitions.proxies(toPeerName(queue), computeShard(id, PROXY_SHARD_COUNT)),
    sort: encodeSortableNumber(remote.epoch),
  };
}

export function parseLockInfo(lockInfo: string | undefined): { acquiredAt: number; until: number } | undefined {
  const [acquiredAt, until] = lockInfo?.split(' ').map(Number) ?? [];
  return acquiredAt === undefined || until === undefined ? undefined : { acquiredAt, until };
}

const toTtl = (ms: number | undefined): number | undefined => (ms === undefined ? undefined : Math.ceil(ms / 1000));

const indexers: {
  [K in RecordKind]?: (
    record: Records[K],
    key: Key,
  ) => K extends DueKind ? UnshardedIndexing : UnshardedIndexing & { due?: never };
} = {
  endpoint: (endpoint) => {
    const eventAt = getNextEventTime(endpoint);
    const purgeCheckAt = (endpoint.pinned && endpoint.purgeAt) || Infinity;
    return {
      ...createDueIndexing(Math.min(eventAt, endpoint.maintenanceDueAt ?? Infinity, purgeCheckAt), eventAt),
      list: createBlockedEntry(endpoint),
      ...(endpoint.remote && { list: createProxyEntry(endpoint) }),
      ttl: endpoint.pinned ? undefined : toTtl(endpoint.purgeAt),
    };
  },
  group: (groupRecord, key) => {
    if (groupRecord.inline && !groupRecord.ready)
      return createDueIndexing(groupRecord.inline.segment.createdAt + timing.recoveryDelayMs, Infinity);
    return groupRecord.lock?.deindexed
      ? createLongLockIndexing(groupRecord.lock.until + timing.maxClockSkewMs)
      : { ready: createReadyEntry(groupRecord, key) };
  },
  segment: ({ createdAt, expiresAt, recoveryScanned }) => {
    const recoveryScanAt = createdAt + timing.recoveryDelayMs;
    // A segment that expires is rewritten by its ticks anyway, so it does not use the recovery scan.
    if (expiresAt !== undefined)
      return createDueIndexing(recoveryScanned ? expiresAt : Math.min(recoveryScanAt, expiresAt), expiresAt);
    return { due: { keyspace: 'recoveryScan', at: recoveryScanAt } };
  },
  deadLetter: ({ queue, createdAt, position, cleared }) =>
    cleared
      ? createDueIndexing(cleared.checkAt)
      : {
          list: {
            partition: partitions.deadLetters(queue),
            sort: encodeSortableNumber(createdAt) + encodeSortableNumber(position),
          },
        },
  retained: ({ until }) => createDueIndexing(until),
  // Deletion by TTL is free, but it would leak the blob.
  taken: ({ until, blob }) => (blob === undefined ? { ttl: toTtl(until) } : createDueIndexing(until)),
  blobCleanup: (cleanup) => createDueIndexing(cleanup.dueAt, Infinity),
  idempotency: ({ purgeAt }) => ({ ttl: toTtl(purgeAt) }),
};

export function getIndexing<K extends RecordKind>(kind: K, record: Records[K], key: Key, catalog: Catalog): Indexing {
  const { due, ...indexing } = indexers[kind]?.(record, key) ?? {};
  if (!due) return indexing;
  return {
    due: { partition: getDuePartition(due, key, getShardCounts(catalog)), sort: encodeSortableNumber(due.at) },
    ...indexing,
  };
}

/** The time for which the record's tick is to be scheduled, or Infinity. */
export function getScheduleTime<K extends RecordKind>(kind: K, record: Records[K], key: Key): number {
  return indexers[kind]?.(record, key).scheduleAt ?? Infinity;
}
