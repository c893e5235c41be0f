import type { UserWrite } from '../protocol/broker-api.ts';

export type TableName = 'conversations' | 'queues' | 'catalog';

/** `ready` is an index of the Queues table, `list` of the Conversations table, and `due` of both. */
export type IndexName = 'ready' | 'due' | 'list';

export interface Key {
  table: TableName;
  partition: string;
  /** ASCII, so that every store sorts it in the same order. */
  sort: string;
}

export interface IndexEntry {
  partition: string;
  /** ASCII, and not unique. */
  sort: string;
  /** Encodes the group's lock, if it has one. Projected into the `ready` index only. */
  lockInfo?: string;
}

/** A record as it is stored. `data` is opaque to the store. */
export interface Item {
  key: Key;
  /** Random, and new on every write. */
  version: string;
  format: number;
  data: string;
  ready?: IndexEntry;
  due?: IndexEntry;
  list?: IndexEntry;
  /** The activation marker: the queue that needs a reader because of this write. The stream is filtered on it. */
  activationMarker?: string;
  /** When TTL may remove it, in epoch seconds. */
  ttl?: number;
}

/** `expectedVersion` is the version that was read, or null if there was no item. */
export type Change =
  | { kind: 'put'; key: Key; expectedVersion: string | null; item: Item }
  | { kind: 'delete'; key: Key; expectedVersion: string | null }
  | { kind: 'check'; key: Key; expectedVersion: string | null };

/** Both bounds are inclusive, and `from` is not above `to`. */
export interface SortKeyRange {
  from?: string;
  to?: string;
  limit: number;
}

export interface IndexHit extends IndexEntry {
  key: Key;
}

export interface IndexRange extends SortKeyRange {
  /** Continue after this hit, which came from a query of the same range. */
  after?: IndexHit;
}

/** `hasMore` may be true even if `items` is below the limit and no further item exists. */
export interface QueryPage<T> {
  items: T[];
  hasMore: boolean;
}

/**
 * - `conflict`: a condition on one of the broker's records failed.
 * - `refused`: one of the user's writes failed its condition or is invalid, and no broker condition failed.
 * - `busy`: throttled, or it collided with another transaction.
 * - `unknown`: no response arrived. Only after this kind may a write have applied, or apply later.
 */
export type StoreErrorKind = 'conflict' | 'refused' | 'busy' | 'unknown';

export class StoreError extends Error {
  override readonly name = 'StoreError';
  readonly kind: StoreErrorKind;

  constructor(kind: StoreErrorKind, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

/** The storage port. Each call is sent once. An error other than a `StoreError` is permanent, such as denied access. */
export interface RecordStore {
  /** Strongly consistent, for any number of distinct keys. Returns the items in the order of `keys`. Not a snapshot. */
  get(keys: Key[]): Promise<(Item | undefined)[]>;
  /** Strongly consistent and ascending, but it can observe part of a transaction. `hasMore` implies at least one item. */
  query(table: TableName, partition: string, range: SortKeyRange): Promise<QueryPage<Item>>;
  /** Ascending and eventually consistent. `hasMore` implies at least one hit. */
  queryIndex(table: TableName, index: IndexName, partition: string, range: IndexRange): Promise<QueryPage<IndexHit>>;
  /** One conditional put or delete, outside any transaction. */
  write(change: Change): Promise<void>;
  /** Atomic, for at most 100 items. For ten minutes, a retry with the same `token` is a no-op that succeeds. */
  transact(changes: Change[], token: string, writes?: UserWrite[]): Promise<void>;
  /** Unconditional and not atomic, for any number of distinct keys. */
  remove(keys: Key[]): Promise<void>;
}

/** Stores content that is too large for a record. A blob is written once and never changed. */
export interface BlobStore {
  put(id: string, text: string): Promise<void>;
  get(id: string): Promise<string | undefined>;
  /** Succeeds if the blob does not exist. */
  delete(id: string): Promise<void>;
}

/** An earlier attempt with the same token has neither applied nor been cancelled yet. */
export class TransactionInProgressError extends StoreError {
  constructor(options?: ErrorOptions) {
    super('unknown', 'DynamoDB returned no final result: the transaction is still in progress', options);
  }
}
