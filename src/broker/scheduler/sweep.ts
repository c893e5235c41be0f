import pMap from 'p-map';
import type { Queue } from '../../catalog/catalog.ts';
import { forceGroupReady } from '../../core/groups/group-record.ts';
import { isInBlockedBand, recoverBlockedSegment } from '../../core/messages/blocked-band.ts';
import type { GroupName } from '../../core/records/endpoint-types.ts';
import { getShardCounts, partitions, type ShardCounts } from '../../core/records/indexes.ts';
import {
  decodeSortableNumber,
  encodeSortableNumber,
  parseGroupName,
  refs,
  toRecordRef,
} from '../../core/records/keys.ts';
import type { SweepCursors } from '../../core/records/types.ts';
import { timing } from '../../core/timing.ts';
import type { IndexHit } from '../../ports/store.ts';
import { getErrorMessage } from '../../protocol/errors.ts';
import { DEFAULT_DUE_SHARDS } from '../../protocol/limits.ts';
import { checkQueue } from '../activation/activation.ts';
import { deleteConsumedSegments, maintainScannedEndpoints } from '../delivery/cleanup.ts';
import { scanGroup } from '../delivery/group-scan.ts';
import { lowerReadyPriority, runTransaction } from '../delivery/post-commit.ts';
import { checkRecovery } from '../recovery/probe.ts';
import { maintainPeers } from '../routing/maintenance.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import { type DueShard, mapUntilDeadline, readDueHits } from './due-index.ts';
import { processDueRecord } from './due-records.ts';
import { readSharedHits, reportQueueAge } from './queue-age.ts';

/** A little over the time between two sweeps. */
const HORIZON_MS = 75_000;
const MAX_HITS_PER_SHARD = 20_000;
const MAX_OLDER_HITS = 200;
/** Further overdue records are scheduled instead, which spreads them over many processes. */
const MAX_TICKS_PER_SHARD = 50;
const CONCURRENCY = { concurrency: 16 };
/** Four SQS batches for each shard, which stays within the SDK's 50 sockets. */
const SCHEDULING_CONCURRENCY = 40;
/** From the start of the scan: how long the index is read, and how long its hits are processed. */
const READ_TIMEOUT_MS = 15_000;
const WORK_TIMEOUT_MS = 45_000;

/** One pass over the `due` index. Its parts update `cursors` and `hasRepaired`. */
interface DueScan {
  startedAt: number;
  readDeadline: number;
  deadline: number;
  shardCounts: ShardCounts;
  cursors: SweepCursors;
  /** The scan ticked an overdue record or made a group ready, so a queue may need a reader. */
  hasRepaired: boolean;
}

const listShardIndexes = (count: number): number[] => Array.from({ length: count }, (_, shard) => shard);
const getRecoveryShard = (shard: number): DueShard => ({ table: 'queues', partition: partitions.recoveryScan(shard) });
const listDueShards = (count: number): DueShard[] => [
  ...(['conversations', 'queues'] as const).flatMap((table) =>
    listShardIndexes(count).map((shard) => ({ table, partition: partitions.due(shard) })),
  ),
  { table: 'queues', partition: partitions.longLocks },
];

/** One shard's share of `limit`, which is stated for the default shard count. So more shards need no more memory. */
const scaleLimit = (limit: number, { due }: ShardCounts): number => Math.ceil((limit * DEFAULT_DUE_SHARDS) / due);

/**
 * Each part continues if another fails. Queues and peers start first, so that no backlog of due records can delay them.
 */
export async function runSweep(runtime: BrokerRuntime): Promise<void> {
  // A peer that does not respond takes most of a minute, so nothing else waits for the peers.
  const results = await Promise.allSettled([maintainPeers(runtime), sweepStore(runtime)]);
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}

async function sweepStore(runtime: BrokerRuntime): Promise<void> {
  await runReportingErrors(runtime, 'activation', () => checkActivatedQueues(runtime));
  // Concurrent, so that neither a large number of queues nor of due records delays the other task.
  const [, { hasRepaired }] = await Promise.all([
    runReportingErrors(runtime, 'queues', () => monitorQueues(runtime)),
    scanDueIndex(runtime),
  ]);
  if (hasRepaired) await runReportingErrors(runtime, 'activation', () => checkActivatedQueues(runtime));
}

async function checkActivatedQueues(runtime: BrokerRuntime): Promise<void> {
  const queues = await runtime.catalog.listDispatchedQueues();
  await pMap(
    queues,
    (queue) => runReportingErrors(runtime, 'activation', () => checkQueue(runtime, queue)),
    CONCURRENCY,
  );
}

/** Stops at its deadline, and stores the cursors from which the next sweep continues. */
async function scanDueIndex(runtime: BrokerRuntime): Promise<DueScan> {
  let shardCounts = getShardCounts({ dueShards: DEFAULT_DUE_SHARDS });
  await runReportingErrors(runtime, 'shards', async () => {
    shardCounts = getShardCounts(await runtime.catalog.getCatalog());
  });
  const createCursors = (): null[] => listShardIndexes(shardCounts.recoveryScan).map(() => null);
  let stored: SweepCursors = { recent: createCursors(), older: createCursors() };
  const hasCursors = await runReportingErrors(runtime, 'cursors', async () => {
    stored = (await runTransaction(runtime, (unitOfWork) => unitOfWork.get(refs.sweepCursors))) ?? stored;
  });
  const startedAt = runtime.ports.now();
  const scan: DueScan = {
    startedAt,
    readDeadline: startedAt + READ_TIMEOUT_MS,
    deadline: startedAt + WORK_TIMEOUT_MS,
    shardCounts,
    cursors: structuredClone(stored),
    hasRepaired: false,
  };
  await Promise.all([
    ...listDueShards(shardCounts.due).map((shard) =>
      runReportingErrors(runtime, 'due', () => sweepDueShard(runtime, shard, scan)),
    ),
    hasCursors && runReportingErrors(runtime, 'recovery scan', () => runRecoveryScan(runtime, scan)),
  ]);
  if (hasCursors && JSON.stringify(scan.cursors) !== JSON.stringify(stored)) {
    await runReportingErrors(runtime, 'cursors', () =>
      runTransaction(runtime, (unitOfWork) => {
        unitOfWork.get(refs.sweepCursors);
        unitOfWork.put(refs.sweepCursors, scan.cursors);
      }),
    );
  }
  return scan;
}

/** Reports each queue's age, and runs a recovery check whose scheduled event was lost. */
async function monitorQueues(runtime: BrokerRuntime): Promise<void> {
  const shared = await readSharedHits(runtime);
  const monitorQueue = async (queue: Queue): Promise<void> => {
    if (await reportQueueAge(runtime, queue, shared)) await checkRecovery(runtime, queue.name);
  };
  const { queues } = await runtime.catalog.getCatalog();
  await pMap(
    queues.values(),
    (queue) => runReportingErrors(runtime, 'queue age', () => monitorQueue(queue)),
    CONCURRENCY,
  );
}

/**
 * Marks ready, without waiting for `timing.recoveryDelayMs`, the groups of segments that the recovery scan has not
 * reached.
 */
export async function recoverRecentGroups(runtime: BrokerRuntime): Promise<void> {
  const cursors = await runTransaction(runtime, (unitOfWork) => unitOfWork.get(refs.sweepCursors));
  const shardCounts = getShardCounts(await runtime.catalog.getCatalog());
  const readShard = (shard: number): ReturnType<typeof readDueHits> => {
    const range = {
      to: runtime.ports.now() + timing.recoveryDelayMs,
      maxHits: MAX_HITS_PER_SHARD,
      after: cursors?.recent[shard],
    };
    return readDueHits(runtime, getRecoveryShard(shard), range);
  };
  const hits = (await Promise.all(listShardIndexes(shardCounts.recoveryScan).map(readShard))).flatMap(
    (shard) => shard.hits,
  );
  const groups = new Map(hits.map(({ key }) => [key.partition, parseGroupName(key)]));
  await pMap(
    groups.values(),
    (name) => runReportingErrors(runtime, 'group', () => recoverGroup(runtime, name, false)),
    CONCURRENCY,
  );
}

export async function getNextRecordDueTime(runtime: BrokerRuntime): Promise<number> {
  const { dueShards } = await runtime.catalog.getCatalog();
  const range = { from: encodeSortableNumber(runtime.ports.now() + 1), limit: 1 };
  const firstPages = await Promise.all(
    listDueShards(dueShards).map(({ table, partition }) =>
      runtime.ports.store.queryIndex(table, 'due', partition, range),
    ),
  );
  return Math.min(...firstPages.map(({ items: [hit] }) => (hit ? decodeSortableNumber(hit.sort) : Infinity)));
}

/** Returns whether `task` succeeded. */
async function runReportingErrors(
  runtime: BrokerRuntime,
  during: string,
  task: () => Promise<unknown>,
): Promise<boolean> {
  try {
    await task();
    return true;
  } catch (error) {
    runtime.ports.report({ event: 'error', during: `sweep ${during}`, error: getErrorMessage(error) });
    return false;
  }
}

/** Ticks the shard's first overdue records, and schedules the rest, starting where the previous sweep stopped. */
async function sweepDueShard(runtime: BrokerRuntime, shard: DueShard, scan: DueScan): Promise<void> {
  const { startedAt, deadline, shardCounts, cursors } = scan;
  const shardId = `${shard.table}/${shard.partition}`;
  const after = cursors.due?.[shardId];
  const range = {
    to: startedAt + HORIZON_MS,
    maxHits: scaleLimit(MAX_HITS_PER_SHARD, shardCounts),
    after,
    deadline: scan.readDeadline,
  };
  const { hits, hasMore } = await readDueHits(runtime, shard, range);
  // A record before the cursor whose scheduled event was lost must not wait until the cursor reaches the end.
  const earliestHits = after
    ? (await readDueHits(runtime, shard, { to: startedAt, maxHits: MAX_TICKS_PER_SHARD })).hits
    : hits;
  const overdue = earliestHits
    .slice(0, MAX_TICKS_PER_SHARD)
    .filter(({ sort }) => decodeSortableNumber(sort) <= startedAt);
  const upcoming = after ? hits : hits.slice(overdue.length);
  if (overdue.length > 0) scan.hasRepaired = true;

  const tickHit = ({ key }: IndexHit): Promise<boolean> =>
    runReportingErrors(runtime, 'tick', () => processDueRecord(runtime, key));
  const scheduleHit = ({ key, sort }: IndexHit): Promise<void> =>
    runBestEffort(runtime, 'schedule event', () =>
      runtime.ports.scheduleEvent(decodeSortableNumber(sort), { record: key }),
    );
  const [scheduled] = await Promise.all([
    mapUntilDeadline(runtime, upcoming, scheduleHit, {
      concurrency: scaleLimit(SCHEDULING_CONCURRENCY, shardCounts),
      deadline,
    }),
    mapUntilDeadline(runtime, overdue, tickHit, {
      concurrency: scaleLimit(CONCURRENCY.concurrency, shardCounts),
      deadline,
    }),
  ]);

  const cursor = hasMore || scheduled.length < upcoming.length ? (upcoming[scheduled.length - 1] ?? after) : undefined;
  if (cursor) cursors.due = { ...cursors.due, [shardId]: cursor };
  else delete cursors.due?.[shardId];
}

/**
 * Marks the group of each segment ready once the segment is a minute old, and cycles more slowly through older
 * segments.
 */
async function runRecoveryScan(runtime: BrokerRuntime, scan: DueScan): Promise<void> {
  const { startedAt, deadline, shardCounts, cursors } = scan;
  const recoveryByGroup = new Map<string, Promise<boolean>>();
  const recoverGroups = (hits: IndexHit[], force: boolean): Promise<boolean[]> => {
    const recoverHitGroup = async ({ key }: IndexHit): Promise<void> => {
      if (await recoverGroup(runtime, parseGroupName(key), force)) scan.hasRepaired = true;
    };
    const recoverOnce = (hit: IndexHit): Promise<boolean> =>
      recoveryByGroup.getOrInsertComputed(hit.key.partition, () =>
        runReportingErrors(runtime, 'group', () => recoverHitGroup(hit)),
      );
    const recoverHit = async (hit: IndexHit): Promise<boolean> => {
      if (!isInBlockedBand(hit)) return recoverOnce(hit);
      const isSegmentChecked = await runReportingErrors(runtime, 'blocked segment', () =>
        runTransaction(runtime, (unitOfWork) => recoverBlockedSegment(unitOfWork, toRecordRef('segment', hit.key))),
      );
      return (await recoverOnce(hit)) && isSegmentChecked;
    };
    return mapUntilDeadline(runtime, hits, recoverHit, { ...CONCURRENCY, deadline });
  };
  const readShard = (
    shard: number,
    maxHits: number,
    after: IndexHit | null | undefined,
  ): ReturnType<typeof readDueHits> =>
    readDueHits(runtime, getRecoveryShard(shard), { to: startedAt, maxHits, after, deadline: scan.readDeadline });

  // The starting shard rotates, since the deadline can pass before the last shard is reached.
  const firstShard = Math.floor(startedAt / 60_000) % shardCounts.recoveryScan;
  const shards = listShardIndexes(shardCounts.recoveryScan).map(
    (offset) => (firstShard + offset) % shardCounts.recoveryScan,
  );
  const recent = await Promise.all(
    shards.map(async (shard) => ({
      shard,
      ...(await readShard(shard, scaleLimit(MAX_HITS_PER_SHARD, shardCounts), cursors.recent[shard])),
    })),
  );
  for (const { shard, hits } of recent) {
    const results = await recoverGroups(hits, true);
    if (results.length > 0 && results.every(Boolean)) cursors.recent[shard] = hits[results.length - 1] ?? null;
  }
  const older = await readShard(firstShard, MAX_OLDER_HITS, cursors.older[firstShard]);
  if ((await recoverGroups(older.hits, false)).length < older.hits.length) return;
  cursors.older[firstShard] = (older.hasMore && older.hits.at(-1)) || null;
}

/**
 * Returns whether it marked the group ready. After a write with `force`, the group can become idle only through a scan
 * that sees the segment, so the segment needs no second recovery.
 */
async function recoverGroup(runtime: BrokerRuntime, name: GroupName, force: boolean): Promise<boolean> {
  const groupScan = await scanGroup(runtime, name, { max: 0 });
  const { remainingPriority, groupRecord } = groupScan;
  const needsMarking = remainingPriority > (force ? 0 : (groupRecord.ready?.priority ?? 0));
  if (needsMarking) await runTransaction(runtime, (unitOfWork) => forceGroupReady(unitOfWork, name, remainingPriority));
  else if (remainingPriority === 0) await lowerReadyPriority(runtime, name, groupScan);
  await maintainScannedEndpoints(runtime, name, groupScan);
  await deleteConsumedSegments(runtime, groupScan, true);
  return needsMarking;
}
