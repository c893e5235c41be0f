import pMap from 'p-map';
import { encodeSortableNumber } from '../../core/records/keys.ts';
import type { IndexHit, TableName } from '../../ports/store.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

const PAGE_SIZE = 1000;

export interface DueShard {
  table: TableName;
  partition: string;
}

export interface DueRange {
  /** The latest due time, in epoch ms. */
  to: number;
  maxHits: number;
  after?: IndexHit | null;
  /** No further page is requested after this time, in epoch ms. */
  deadline?: number;
}

/** Reads one partition of the `due` index, earliest first. `hasMore` is true if the range may have further hits. */
export async function readDueHits(
  runtime: BrokerRuntime,
  { table, partition }: DueShard,
  { to, maxHits, after, deadline = Infinity }: DueRange,
): Promise<{ hits: IndexHit[]; hasMore: boolean }> {
  const hits: IndexHit[] = [];
  // The cursor may have been set by a clock that is ahead of this one.
  let hasMore = !after || after.sort <= encodeSortableNumber(to);
  while (hasMore && hits.length < maxHits && (hits.length === 0 || runtime.ports.now() < deadline)) {
    const range = {
      to: encodeSortableNumber(to),
      limit: Math.min(PAGE_SIZE, maxHits),
      after: hits.at(-1) ?? after ?? undefined,
    };
    const page = await runtime.ports.store.queryIndex(table, 'due', partition, range);
    hits.push(...page.items);
    hasMore = page.hasMore;
  }
  return { hits, hasMore };
}

/** Like `pMap`, but it starts no call after `deadline`. The results are those of a prefix of `hits`. */
export function mapUntilDeadline<Result>(
  runtime: BrokerRuntime,
  hits: IndexHit[],
  mapHit: (hit: IndexHit) => Promise<Result>,
  { concurrency, deadline }: { concurrency: number; deadline: number },
): Promise<Result[]> {
  function* iterateHits(): Generator<IndexHit> {
    for (const hit of hits) {
      if (runtime.ports.now() >= deadline) return;
      yield hit;
    }
  }
  return pMap(iterateHits(), mapHit, { concurrency });
}
