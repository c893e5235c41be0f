import type { Catalog } from '../../catalog/catalog.ts';
import { encodeBlob, encodeRecord } from '../../core/records/codec.ts';
import { getIndexing } from '../../core/records/indexes.ts';
import { type RecordRef, refs } from '../../core/records/keys.ts';
import type { BlobBacked, Entry } from '../../core/records/message-types.ts';
import { FORMAT, type RecordKind, type Records } from '../../core/records/types.ts';
import { timing } from '../../core/timing.ts';
import { summarizeEntries } from '../../core/transaction/placeholders.ts';
import type { TrackedRecord, UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { Change, Item, Key } from '../../ports/store.ts';
import { limits } from '../../protocol/limits.ts';
import { createItemLimitError } from '../../protocol/transaction-size.ts';
import type { StorageRuntime } from './storage-runtime.ts';

/** Roughly where S3 becomes cheaper than DynamoDB for content that compresses as JSON does. */
const MAX_INLINE_BYTES = 48 * 1024;
const LARGE_PLAN_MAX_INLINE_BYTES = 4 * 1024;
const LARGE_PLAN_CHARS = 1024 * 1024;
const MAX_TRANSACTION_ITEMS = 100;

/** A change, with the information that the `afterCommit` hook needs. */
export interface PlannedChange {
  ref: RecordRef;
  before: Item | null;
  change: Change;
  /** When the record must next be ticked, in epoch ms. */
  scheduleAt?: number;
}

export interface WritePlan {
  changes: PlannedChange[];
  /** The blob cleanup record that owns `uploads`. It is written first, then `uploads`, and then `changes`. */
  blobCleanupPut?: Change;
  uploads: Map<string, string>;
}

/**
 * Converts a finalized unit of work to conditional changes. Large content moves to blobs, which a record always
 * references.
 */
export function buildWritePlan(runtime: StorageRuntime, unitOfWork: UnitOfWork, userWriteCount: number): WritePlan {
  const { catalog } = unitOfWork.environment;
  const uploads = new Map<string, string>();
  const referencedBlobs = new Set<string | undefined>();
  const touched = Array.from(unitOfWork.tracked.values()).filter(({ use }) => use === 'write' || use === 'check');
  let totalChars = 0;
  const changes = touched.map((tracked): PlannedChange => {
    const { ref, before, use, record } = tracked;
    const expectedVersion = before?.version ?? null;
    if (use === 'check' || !record) {
      if (use === 'check') referencedBlobs.add(tracked.blobBefore);
      return {
        ref,
        before,
        change: { kind: use === 'write' && before ? 'delete' : 'check', key: ref.key, expectedVersion },
      };
    }
    const data = encodeWithBlobOffload(
      runtime,
      ref.key,
      record,
      totalChars > LARGE_PLAN_CHARS ? LARGE_PLAN_MAX_INLINE_BYTES : MAX_INLINE_BYTES,
      uploads,
    );
    totalChars += data.length;
    referencedBlobs.add((record as BlobBacked<unknown>).blob);
    return planPut(runtime, catalog, ref, before, record, data);
  });
  const released = touched.flatMap(({ blobBefore }: TrackedRecord) =>
    blobBefore && !referencedBlobs.has(blobBefore) ? [blobBefore] : [],
  );
  const blobCleanupPut = planBlobCleanup(runtime, catalog, changes, [...uploads.keys()], released);

  if (changes.length + userWriteCount > MAX_TRANSACTION_ITEMS) {
    throw createItemLimitError(limits.itemsPerTransaction + changes.length + userWriteCount - MAX_TRANSACTION_ITEMS);
  }
  return { changes, blobCleanupPut, uploads };
}

function encodeWithBlobOffload(
  runtime: StorageRuntime,
  key: Key,
  record: object,
  maxBytes: number,
  uploads: Map<string, string>,
): string {
  const data = encodeRecord(key, record);
  const blobBacked: BlobBacked<unknown> = record;
  if (blobBacked.content === undefined || data.length * 3 <= maxBytes || Buffer.byteLength(data) <= maxBytes)
    return data;
  blobBacked.blob = runtime.newId();
  uploads.set(blobBacked.blob, encodeBlob(key, blobBacked.content));
  const envelopes = 'first' in record ? summarizeEntries(blobBacked.content as Entry[]) : undefined;
  return encodeRecord(key, { ...record, content: undefined, envelopes });
}

/**
 * One blob cleanup record owns the new blobs until the transaction commits, and afterwards those that it dereferenced.
 * Appends that record's change to `changes`, and returns the put that must precede the uploads.
 */
function planBlobCleanup(
  runtime: StorageRuntime,
  catalog: Catalog,
  changes: PlannedChange[],
  uploaded: string[],
  released: string[],
): Change | undefined {
  if (uploaded.length + released.length === 0) return undefined;
  const ref = refs.blobCleanup(runtime.newId());
  const planCleanupPut = (blobs: string[], delayMs: number, before: Item | null): PlannedChange =>
    planPut(runtime, catalog, ref, before, { blobs, dueAt: runtime.ports.now() + delayMs });
  const blobCleanupPut =
    uploaded.length > 0 ? planCleanupPut(uploaded, timing.uploadTimeoutMs, null).change : undefined;
  const before = blobCleanupPut?.kind === 'put' ? blobCleanupPut.item : null;
  changes.push(
    released.length > 0
      ? planCleanupPut(released, timing.recoveryDelayMs, before)
      : { ref, before, change: { kind: 'delete', key: ref.key, expectedVersion: before?.version ?? null } },
  );
  return blobCleanupPut;
}

function planPut<K extends RecordKind>(
  runtime: StorageRuntime,
  catalog: Catalog,
  ref: RecordRef<K>,
  before: Item | null,
  record: Records[K],
  data: string = encodeRecord(ref.key, record),
): PlannedChange {
  const { key } = ref;
  const { scheduleAt, ...indexing } = getIndexing(ref.kind, record, key, catalog);
  const item: Item = { key, version: runtime.newId(), format: FORMAT, data, ...indexing };
  return { ref, before, scheduleAt, change: { kind: 'put', key, expectedVersion: before?.version ?? null, item } };
}
