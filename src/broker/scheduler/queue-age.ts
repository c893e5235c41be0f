import type { Queue } from '../../catalog/catalog.ts';
import { findEndpoint } from '../../core/conversations/endpoint.ts';
import { getSecondsSince, getSegmentBacklog, inspectGroups } from '../../core/queries/groups.ts';
import { getShardCounts, partitions } from '../../core/records/indexes.ts';
import { parseGroupName, refs, toRecordRef } from '../../core/records/keys.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { IndexHit } from '../../ports/store.ts';
import { getCurrentWindow } from '../activation/schedule.ts';
import { getBlockedEndpoints } from '../queries/blocked-endpoints.ts';
import { type IndexSource, indexSources, listIndexHits, runQuery } from '../queries/listing.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

// No index orders one queue's messages by age. The recovery index orders the segments of all queues, which finds the
// oldest message unless other queues have many older ones. The first groups of the queue's own indexes cover that case,
// and the segments that the recovery index does not list.

const SEGMENTS_PER_RECOVERY_SHARD = 100;
const MAX_LONG_LOCK_HITS = 1000;
const SEGMENTS_PER_QUEUE = 3;
const GROUPS_PER_SOURCE = 4;

type QueueHits = Record<'segments' | 'groups' | 'blocked', IndexHit[]>;

/** By queue: hits of the indexes that all queues share, oldest first. */
export interface SharedHits {
  segments: Map<string, IndexHit[]>;
  longLocks: Map<string, IndexHit[]>;
}

export async function readSharedHits(runtime: BrokerRuntime): Promise<SharedHits> {
  const shardCounts = getShardCounts(await runtime.catalog.getCatalog());
  const readShard = (_: unknown, shard: number): Promise<IndexHit[]> =>
    readHits(
      runtime,
      { table: 'queues', index: 'due', partition: partitions.recoveryScan(shard) },
      SEGMENTS_PER_RECOVERY_SHARD,
    );
  const [longLocks, ...shards] = await Promise.all([
    readHits(runtime, indexSources.longLocks, MAX_LONG_LOCK_HITS),
    ...Array.from({ length: shardCounts.recoveryScan }, readShard),
  ]);
  const groupByQueue = (hits: IndexHit[]): Map<string, IndexHit[]> =>
    Map.groupBy(hits, ({ key }) => parseGroupName(key).queue);
  const segments = shards.flat().sort((a, b) => (a.sort < b.sort ? -1 : 1));
  return { segments: groupByQueue(segments), longLocks: groupByQueue(longLocks) };
}

/** Reports the age of the queue's oldest waiting message, if it has one. Returns whether anything is quarantined. */
export async function reportQueueAge(
  runtime: BrokerRuntime,
  { name: queue, shards }: Queue,
  shared: SharedHits,
): Promise<boolean> {
  const ownSources = [
    indexSources.quarantined(queue),
    indexSources.backingOff(queue),
    ...indexSources.ready(queue, shards),
  ];
  const [quarantined = [], backingOff = [], ...ready] = await Promise.all(
    ownSources.map((source) => readHits(runtime, source, GROUPS_PER_SOURCE)),
  );
  const segments = shared.segments.get(queue)?.slice(0, SEGMENTS_PER_QUEUE) ?? [];
  const groups = [...(shared.longLocks.get(queue)?.slice(0, GROUPS_PER_SOURCE) ?? []), ...ready.flat()];
  const blocked = [...quarantined, ...backingOff];
  if (segments.length + groups.length + blocked.length === 0) return false;

  const schedule = (await runtime.catalog.getSettings(queue)).activation?.schedule;
  const oldestAt = await getOldestTime(runtime, queue, { segments, groups, blocked });
  const opensAt = schedule
    ? await runQuery(
        runtime,
        (unitOfWork) => getCurrentWindow(schedule, unitOfWork.get(refs.monitor(queue)) ?? {}, unitOfWork.now).opensAt,
      )
    : 0;
  const now = runtime.ports.now();
  if (oldestAt < Infinity) {
    const seconds = getSecondsSince(oldestAt, now);
    runtime.ports.report({ event: 'queue_age', queue, seconds, ...(opensAt > now && { outsideSchedule: true }) });
  }
  return quarantined.length > 0;
}

async function readHits(runtime: BrokerRuntime, source: IndexSource, limit: number): Promise<IndexHit[]> {
  return (await listIndexHits(runtime, [source], limit)).hits;
}

/**
 * A segment leaves the recovery index when it is consumed, and a commit changes its group's index entry. So while the
 * oldest message is in a listed segment and no hit has changed, the records need not be read again.
 */
async function getOldestTime(runtime: BrokerRuntime, queue: string, hits: QueueHits): Promise<number> {
  const hitsJson = JSON.stringify(hits);
  const cached = runtime.caches.oldestSegments.get(queue);
  if (cached?.hitsJson === hitsJson) return cached.oldestAt;
  const { inGroups, inSegments } = await runQuery(runtime, (unitOfWork) => findOldestTimes(unitOfWork, queue, hits));
  if (inSegments < Infinity && inSegments <= inGroups)
    runtime.caches.oldestSegments.set(queue, { hitsJson, oldestAt: inSegments });
  else runtime.caches.oldestSegments.delete(queue);
  return Math.min(inGroups, inSegments);
}

function findOldestTimes(
  unitOfWork: UnitOfWork,
  queue: string,
  hits: QueueHits,
): { inGroups: number; inSegments: number } {
  const segmentRefs = hits.segments.map(({ key }) => toRecordRef('segment', key));
  unitOfWork.requireLoaded([...segmentRefs, ...hits.blocked.map(({ key }) => toRecordRef('endpoint', key))]);
  const segments = segmentRefs.flatMap((ref) => unitOfWork.get(ref) ?? []);
  const groupNames = new Set([
    ...hits.groups.map(({ key }) => parseGroupName(key).group),
    ...getBlockedEndpoints(unitOfWork, hits.blocked).flatMap((endpoint) => endpoint?.group ?? []),
  ]);
  const names = Array.from(groupNames, (group) => ({ queue, group }));
  const backlogs = inspectGroups(unitOfWork, names, 1).flatMap((group) => group.backlogs);
  unitOfWork.requireLoaded(segments.map(refs.endpoint));
  const segmentBacklogs = segments.flatMap((segment) => {
    const endpoint = findEndpoint(unitOfWork, segment);
    return endpoint ? [getSegmentBacklog(endpoint, segment)] : [];
  });
  const getMinimum = (candidates: { depth: number; oldestAt: number }[]): number =>
    Math.min(...candidates.filter(({ depth }) => depth > 0).map(({ oldestAt }) => oldestAt));
  return { inGroups: getMinimum(backlogs), inSegments: getMinimum(segmentBacklogs) };
}
