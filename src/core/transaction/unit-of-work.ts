import type { Catalog } from '../../catalog/catalog.ts';
import type { BrokerEvent } from '../../ports/events.ts';
import type { Item } from '../../ports/store.ts';
import { decodeBlob, decodeRecord } from '../records/codec.ts';
import type { Endpoint, EndpointAddress, GroupName } from '../records/endpoint-types.ts';
import { type KeyRange, type RecordRef, serializeKey, toRecordRef } from '../records/keys.ts';
import type { BlobBacked, Entry, Segment } from '../records/message-types.ts';
import type { RecordKind, Records } from '../records/types.ts';
import { createPlaceholder } from './placeholders.ts';

/** The results of the reads for one transaction. An item is null if it is known to be absent. */
export class Snapshot {
  readonly items = new Map<string, Item | null>();
  readonly ranges = new Map<string, Item[]>();
  /** Null for a blob that is missing although its record still refers to it. */
  readonly blobs = new Map<string, string | null>();
  /** The ids of items that came from the cache. A result that depends on one needs a condition on it, or a read. */
  readonly cachedIds = new Set<string>();

  static fromCachedItems(items: Item[]): Snapshot {
    const snapshot = new Snapshot();
    for (const item of items) {
      snapshot.items.set(serializeKey(item.key), item);
      snapshot.cachedIds.add(serializeKey(item.key));
    }
    return snapshot;
  }
}

/**
 * Thrown by a `UnitOfWork` when the snapshot lacks data. The caller loads `reads` into the snapshot, and runs the
 * transaction function again from the start, with a new `UnitOfWork`. So a transaction function must:
 *
 * - be synchronous, and have no effects outside its `UnitOfWork` before its last read;
 * - rethrow this value from any `catch`;
 * - request the same keys when it runs on the same data, or it never finishes.
 *
 * It is not an `Error`, because most transactions throw it and a stack trace is expensive.
 */
export class ReadRequired {
  readonly reads: { refs?: RecordRef[]; ranges?: KeyRange[]; blobs?: { id: string; owner?: Item | null }[] };

  constructor(reads: ReadRequired['reads']) {
    this.reads = reads;
  }
}

/**
 * Thrown when two reads in one snapshot are inconsistent, because a transaction committed between them. The caller
 * handles it like a write conflict. It is thrown only on such races, so it keeps its stack trace.
 */
export class StaleReadError extends Error {
  override readonly name = 'StaleReadError';

  constructor() {
    super('The records changed while they were read.');
  }
}

/** The inputs of a transaction function other than records. */
export interface TransactionEnvironment {
  now: number;
  catalog: Catalog;
  keepStatusMs: number;
  newId(): string;
  /** Increases with the time and with every call, so that groups keep their order within a millisecond. */
  nextOrderKey(): number;
  /**
   * Whether a segment may be inlined. False after a conflict, so that senders never contend for a busy group record.
   */
  mayInline: boolean;
}

export interface TrackedRecord<K extends RecordKind = RecordKind> {
  ref: RecordRef<K>;
  before: Item | null;
  blobBefore: string | undefined;
  record: Records[K] | undefined;
  /**
   * `advisory`: the result holds even if the record is stale. `read`: a cached copy must be verified. `check` and
   * `write`: the transaction is conditional on the record's version.
   */
  use: 'advisory' | 'read' | 'check' | 'write';
}

export interface KeyedRecord<K extends RecordKind> {
  ref: RecordRef<K>;
  record: Records[K];
}

/** The work to do after the transaction has committed. The sweep recovers any that is needed for delivery. */
export interface PostCommitTasks {
  groupsToMarkReady: (GroupName & { priority: number })[];
  /** Groups whose ready priority was lowered. A concurrent sender may not have marked them ready. */
  groupsToRescan: GroupName[];
  /** Groups from which entries were removed without a delivery, and which may have none left. */
  possiblyEmptyGroups: GroupName[];
  consumedSegments: KeyedRecord<'segment'>[];
  /** Consumed segments that the transaction removed from their group records. */
  consumedInlineSegments: InlinedSegment[];
  endpointsToMaintain: EndpointAddress[];
  events: BrokerEvent[];
  failures: DeliveryFailure[];
  successes: DeliverySuccess[];
  committedReplies: CommittedReply[];
}

/** The reply to an awaited request, which a reader of the queue has consumed. */
export interface CommittedReply {
  address: EndpointAddress;
  requestSequence: number;
  content: Entry;
  position: number;
}

/** A failure that may be the result of an outage. */
export interface DeliveryFailure {
  queue: string;
  type: string | undefined;
  quarantined: boolean;
}

export interface DeliverySuccess {
  queue: string;
  types: Set<string>;
  lockedAt: number;
}

/** A segment that is inline in the record of the group `name`. */
export interface InlinedSegment {
  name: GroupName;
  segment: Segment;
}

/**
 * The records that one run of a transaction function has read, with its changes. It does no I/O: a method that needs
 * data which the snapshot lacks throws `ReadRequired`.
 */
export class UnitOfWork {
  readonly environment: TransactionEnvironment;
  readonly now: number;
  readonly tracked = new Map<string, TrackedRecord>();
  /** By the appending endpoint's id: the entries that `finalizeTransaction` writes as one segment. */
  readonly pendingEntries = new Map<string, { from: Endpoint; entries: Entry[] }>();
  readonly inlinedSegments: InlinedSegment[] = [];
  readonly postCommit: PostCommitTasks = {
    groupsToMarkReady: [],
    groupsToRescan: [],
    possiblyEmptyGroups: [],
    consumedSegments: [],
    consumedInlineSegments: [],
    endpointsToMaintain: [],
    events: [],
    failures: [],
    successes: [],
    committedReplies: [],
  };
  readonly #snapshot: Snapshot;
  readonly #contents = new Map<string, unknown>();

  constructor(snapshot: Snapshot, environment: TransactionEnvironment) {
    this.#snapshot = snapshot;
    this.environment = environment;
    this.now = environment.now;
  }

  /** Requests several records and ranges together, so that they are loaded in one round trip. */
  requireLoaded(requestedRefs: RecordRef[], requestedRanges: KeyRange[] = []): void {
    const refs = requestedRefs.filter(({ id }) => !this.tracked.has(id) && !this.#snapshot.items.has(id));
    const ranges = requestedRanges.filter(({ id }) => !this.#snapshot.ranges.has(id));
    if (refs.length + ranges.length > 0) throw new ReadRequired({ refs, ranges });
  }

  /** Returns this unit of work's mutable copy. A change to it is written only after `put`. */
  get<K extends RecordKind>(ref: RecordRef<K>): Records[K] | undefined {
    const tracked = this.#track(ref);
    if (tracked.use === 'advisory') tracked.use = 'read';
    return tracked.record;
  }

  /** Like `get`, for a caller whose result is correct even if the record is stale. */
  getUnchecked<K extends RecordKind>(ref: RecordRef<K>): Records[K] | undefined {
    return this.#track(ref).record;
  }

  getRange<K extends RecordKind>(range: KeyRange<K>): KeyedRecord<K>[] {
    this.requireLoaded([], [range]);
    return (this.#snapshot.ranges.get(range.id) ?? []).flatMap((item) => {
      const ref = toRecordRef(range.kind, item.key);
      const { record } = this.#track(ref, item);
      return record ? [{ ref, record }] : [];
    });
  }

  /** The `content` of a record of this unit of work, from its blob if it has one. */
  getContent<Content>(record: BlobBacked<Content>): Content {
    const { blob } = record;
    if (blob === undefined) return record.content as Content;
    return this.#contents.getOrInsertComputed(blob, () => this.#decodeContent(record, blob)) as Content;
  }

  /** An undefined `record` deletes. A record that was never read is written on the condition that it is absent. */
  put<K extends RecordKind>(ref: RecordRef<K>, record: Records[K] | undefined): void {
    const tracked = this.#track(ref, this.#snapshot.items.get(ref.id) ?? null);
    tracked.record = record;
    tracked.use = 'write';
  }

  /** Avoids the read of a record whose key contains a newly generated id. */
  assumeAbsent(ref: RecordRef): void {
    this.#track(ref, null);
  }

  /** Makes the transaction conditional on the version of a record that it does not write. */
  addConditionCheck(ref: RecordRef): void {
    const tracked = this.#track(ref);
    if (tracked.use !== 'write') tracked.use = 'check';
  }

  listWritten<K extends RecordKind>(kind: K): Records[K][] {
    const records: Records[K][] = [];
    for (const { ref, use, record } of this.tracked.values()) {
      if (ref.kind === kind && use === 'write' && record) records.push(record as Records[K]);
    }
    return records;
  }

  /** The number of transaction items that the changes so far need. */
  get itemCount(): number {
    let count = this.pendingEntries.size;
    for (const { use } of this.tracked.values()) if (use === 'write' || use === 'check') count++;
    return count;
  }

  #decodeContent(record: BlobBacked<unknown>, blob: string): unknown {
    const owner = this.tracked.values().find(({ blobBefore }) => blobBefore === blob);
    if (!owner) throw new Error(`The blob ${blob} belongs to no record of this unit of work.`);
    const text = this.#snapshot.blobs.get(blob);
    if (text === undefined) throw new ReadRequired({ blobs: [{ id: blob, owner: owner.before }] });
    return text === null ? createPlaceholder(record, owner.ref) : decodeBlob(owner.ref.key, text);
  }

  #track<K extends RecordKind>(ref: RecordRef<K>, knownItem?: Item | null): TrackedRecord<K> {
    const existing = this.tracked.get(ref.id);
    if (existing) return existing as TrackedRecord<K>;
    const before = knownItem === undefined ? this.#snapshot.items.get(ref.id) : knownItem;
    if (before === undefined) throw new ReadRequired({ refs: [ref] });
    const record = decodeLiveRecord<K>(before, this.now);
    const tracked: TrackedRecord<K> = {
      ref,
      before,
      blobBefore: (record as Segment | undefined)?.blob,
      record,
      use: 'advisory',
    };
    this.tracked.set(ref.id, tracked);
    return tracked;
  }
}

/** Returns undefined for an item whose TTL has passed, since DynamoDB deletes such items lazily. */
export function decodeLiveRecord<K extends RecordKind>(
  item: Item | null | undefined,
  now: number,
): Records[K] | undefined {
  if (!item || (item.ttl !== undefined && item.ttl * 1000 <= now)) return undefined;
  return decodeRecord<K>(item);
}
