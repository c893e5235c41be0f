import { deindexLock, hasLockExpired } from '../../core/groups/lock.ts';
import { parseLockInfo, partitions } from '../../core/records/indexes.ts';
import { decodeSortableNumber, parseGroupName } from '../../core/records/keys.ts';
import { getQueue } from '../../core/transaction/catalog-lookup.ts';
import type { IndexHit } from '../../ports/store.ts';
import type { CandidateGroup } from '../runtime/ready-groups.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import { executeTransaction } from '../transaction/execute.ts';

/** A lock that is older than this belongs to a slow handler, and is worth removing from the ready index. */
const MIN_DEINDEX_AGE_MS = 2000;
const CANDIDATES_PER_SHARD = 20;
const MAX_DEINDEXED_LOCKS = 200;

export interface ReadyIndexResult {
  /** In delivery order. No unread index entry sorts before the last of them. */
  waiting: CandidateGroup[];
  locked: number;
  /** Groups with a long lock, whose index entries every receive has to page past. */
  longLocked: string[];
}

export const getReadyTime = ({ sort }: CandidateGroup): number => decodeSortableNumber(sort.slice(1)) / 1000;

/** Reads each shard of a queue's ready index, paging past locked and excluded groups until it finds a waiting one. */
export async function queryReadyIndex(
  runtime: BrokerRuntime,
  queue: string,
  limit: number,
  isExcluded: (group: string) => boolean = () => false,
): Promise<ReadyIndexResult> {
  const { shards } = getQueue(await runtime.catalog.getCatalog(), queue);
  const result: ReadyIndexResult = { waiting: [], locked: 0, longLocked: [] };
  let maxSort = '~';
  const readShard = async (_: unknown, shard: number): Promise<void> => {
    for (let after: IndexHit | undefined, pageSize = limit; ; pageSize = Math.max(pageSize, 200)) {
      const page = await runtime.ports.store.queryIndex('queues', 'ready', partitions.ready(queue, shard), {
        limit: pageSize,
        after,
      });
      const now = runtime.ports.now();
      const previousCount = result.waiting.length;
      for (const { key, sort, lockInfo } of page.items) {
        const { group } = parseGroupName(key);
        const lock = parseLockInfo(lockInfo);
        if (lock && !hasLockExpired(lock, now)) {
          result.locked++;
          if (page.hasMore && lock.acquiredAt + MIN_DEINDEX_AGE_MS < now) result.longLocked.push(group);
        } else if (!isExcluded(group)) result.waiting.push({ group, sort });
      }
      after = page.items.at(-1);
      if (!page.hasMore || !after) return;
      if (result.waiting.length > previousCount) {
        if (after.sort < maxSort) maxSort = after.sort;
        return;
      }
    }
  };
  await Promise.all(Array.from({ length: shards }, readShard));
  result.waiting = result.waiting.filter(({ sort }) => sort <= maxSort).sort((a, b) => (a.sort < b.sort ? -1 : 1));
  return result;
}

/** Claims the next waiting group for a receive. Each index query also removes the long locks that it had to page past. */
export function claimReadyGroup(
  runtime: BrokerRuntime,
  queue: string,
  tried: Set<string>,
): Promise<string | undefined> {
  const deindexGroup = (group: string): Promise<void> =>
    runBestEffort(runtime, 'deindex lock', async () => {
      const committed = await executeTransaction(runtime, (unitOfWork) => deindexLock(unitOfWork, { queue, group }));
      return committed.pendingEffects;
    });
  return runtime.readyGroups.claimNext(queue, tried, async (isExcluded) => {
    const { waiting, longLocked } = await queryReadyIndex(runtime, queue, CANDIDATES_PER_SHARD, isExcluded);
    await Promise.all(longLocked.slice(0, MAX_DEINDEXED_LOCKS).map(deindexGroup));
    return waiting;
  });
}
