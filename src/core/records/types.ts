import type { IndexHit } from '../../ports/store.ts';
import type { TransactionResponse } from '../../protocol/responses.ts';
import type { Monitor, Slot } from './activation-types.ts';
import type { Controls, Definitions, Deployment, RestoreCheckpoint } from './admin-types.ts';
import type { Endpoint } from './endpoint-types.ts';
import type { GroupRecord, GroupState } from './group-types.ts';
import type { BlobBacked, DeadLetter, RetainedSegment, Segment, TakenCopy } from './message-types.ts';
import type { BrokerIdentity, PeerState } from './routing-types.ts';

/** The version of the storage format: the record types, their names in `stored-names.ts`, and the keys in `keys.ts`. */
export const FORMAT = 1;

/** The stored response to a request with an idempotency key, or to a commit. */
export interface IdempotencyRecord {
  /** The hash of the request. */
  hash: string;
  response: TransactionResponse;
  purgeAt: number;
}

/** Owns blobs that no other record does: they are about to be uploaded, or a transaction has released them. */
export interface BlobCleanupRecord {
  blobs: string[];
  dueAt: number;
  /** A tick has started to delete the blobs, so no transaction can claim them any more. */
  deleting?: true;
}

/** Where the next sweep resumes. */
export interface SweepCursors {
  /** By shard: the recovery scan's position among segments that have just reached the recovery delay. */
  recent: (IndexHit | null)[];
  /** By shard: the position of its slower, cyclic pass over older segments. */
  older: (IndexHit | null)[];
  /** By `table/partition`, for each due shard that a sweep did not finish: the last record that it scheduled. */
  due?: Record<string, IndexHit>;
}

/** The type of each kind of record. The kind names are not stored. All times are epoch ms. */
export interface Records {
  endpoint: Endpoint;
  segment: Segment;
  group: GroupRecord;
  groupState: GroupState;
  deadLetter: DeadLetter;
  retained: RetainedSegment;
  taken: TakenCopy;
  idempotency: IdempotencyRecord;
  blobCleanup: BlobCleanupRecord;
  slot: Slot;
  monitor: Monitor;
  definitions: Definitions;
  controls: Controls;
  sweepCursors: SweepCursors;
  peer: PeerState;
  identity: BrokerIdentity;
  deployment: BlobBacked<Deployment>;
  restore: RestoreCheckpoint;
}

export type RecordKind = keyof Records;
