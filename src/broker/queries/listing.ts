import * as z from 'zod';
import { partitions } from '../../core/records/indexes.ts';
import type { IndexHit, IndexName, TableName } from '../../ports/store.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import type { TransactionFunction } from '../transaction/execute.ts';
import { createInvalidCursorError } from './cursor.ts';

/** A range of one partition of an index. */
export interface IndexSource {
  table: TableName;
  index: IndexName;
  partition: string;
  from?: string;
  to?: string;
}

export const sortKeySchema = z.string().regex(/^[!-~]{1,512}$/);
const partitionKeySchema = z
  .string()
  .min(1)
  .max(512)
  .refine((text) => text.isWellFormed());
/** The index of the `IndexSource`, followed by the hit's index sort key, partition key and sort key. */
export const listPositionSchema = z.tuple([z.int().min(0), sortKeySchema, partitionKeySchema, sortKeySchema]);
export type ListPosition = z.infer<typeof listPositionSchema>;

export interface PositionedHit extends IndexHit {
  position: ListPosition;
}

const createListSource = (partition: string): IndexSource => ({ table: 'conversations', index: 'list', partition });

export const indexSources = {
  quarantined: (queue: string): IndexSource => createListSource(partitions.quarantined(queue)),
  backingOff: (queue: string): IndexSource => createListSource(partitions.backingOff(queue)),
  deadLetters: (queue: string): IndexSource => createListSource(partitions.deadLetters(queue)),
  /** The long locks of all queues. */
  longLocks: { table: 'queues', index: 'due', partition: partitions.longLocks } as IndexSource,
  ready: (queue: string, shards: number): IndexSource[] =>
    Array.from({ length: shards }, (_, shard) => ({
      table: 'queues',
      index: 'ready',
      partition: partitions.ready(queue, shard),
    })),
};

/** Reads up to `limit` hits from `sources`, in order. `next` is omitted at the end of the last source. */
export async function listIndexHits(
  { ports: { store } }: BrokerRuntime,
  sources: IndexSource[],
  limit: number,
  position?: ListPosition,
): Promise<{ hits: PositionedHit[]; next?: ListPosition }> {
  const hits: PositionedHit[] = [];
  let after = position && toIndexHit(sources, position);
  for (const [sourceIndex, { table, index, partition, ...bounds }] of sources.entries()) {
    if (sourceIndex < (position?.[0] ?? 0)) continue;
    const remaining = limit - hits.length;
    // One extra item shows whether further hits exist. The store's `hasMore` can be true when none is left.
    const { items, hasMore } = await store.queryIndex(table, index, partition, {
      ...bounds,
      after,
      limit: remaining + 1,
    });
    for (const hit of items.slice(0, remaining))
      hits.push({ ...hit, position: [sourceIndex, hit.sort, hit.key.partition, hit.key.sort] });
    if (hasMore || items.length > remaining) return { hits, next: hits.at(-1)?.position };
    after = undefined;
  }
  return { hits };
}

function toIndexHit(sources: IndexSource[], [sourceIndex, sort, keyPartition, keySort]: ListPosition): IndexHit {
  const source = sources[sourceIndex];
  if (!source || sort < (source.from ?? sort) || sort > (source.to ?? sort)) throw createInvalidCursorError();
  return { partition: source.partition, sort, key: { table: source.table, partition: keyPartition, sort: keySort } };
}

/** Runs a read-only transaction function, bypassing the record cache. */
export const runQuery = <T>(runtime: BrokerRuntime, transaction: TransactionFunction<T>): Promise<T> =>
  runTransaction(runtime, transaction, { bypassCache: true });
