import type { FailingType } from '../../core/records/activation-types.ts';
import type { Snapshot } from '../../core/transaction/unit-of-work.ts';
import { estimateItemSize, GenerationalCache, RecordCache } from '../transaction/cache.ts';

const MAX_BLOB_CHARS = 8 * 1024 * 1024;
const MAX_DELIVERY_CHARS = 8 * 1024 * 1024;
const MAX_UNMOVABLE_ENDPOINTS = 10_000;

/** By lock token: the records that a receive read, which are those that its commit needs. */
class DeliveryCache {
  readonly #snapshots = new GenerationalCache<Snapshot>(MAX_DELIVERY_CHARS);

  /** Marks the snapshot's items as cached, so that the commit verifies each one that it depends on. */
  add(lock: string, snapshot: Snapshot): void {
    let size = 0;
    for (const [id, item] of snapshot.items) {
      snapshot.cachedIds.add(id);
      size += estimateItemSize(item);
    }
    for (const text of snapshot.blobs.values()) size += text?.length ?? 0;
    this.#snapshots.set(lock, snapshot, size);
  }

  /** Removes the snapshot, and returns it. */
  take(lock: string): Snapshot | undefined {
    return this.#snapshots.take(lock);
  }
}

/** The caches of one process. They only save reads: correctness depends on none of them. */
export interface BrokerCaches {
  records: RecordCache;
  blobs: GenerationalCache<string>;
  deliveries: DeliveryCache;
  /** By endpoint id: the `retryAt` at which a move to the blocked band failed, so that no receive attempts it again. */
  unmovableEndpoints: GenerationalCache<number | undefined>;
  /** By queue: the recent mean number of entries in a segment, which sizes the next Query. */
  entriesPerSegment: Map<string, number>;
  /** By queue: the monitor's `failingTypes`, and when they were read. */
  failingTypes: Map<string, { types: FailingType[] | undefined; readAt: number }>;
  /** By queue: the time of its oldest message, and the index hits for which that time is valid. */
  oldestSegments: Map<string, { hitsJson: string; oldestAt: number }>;
  /** By queue: until when sends assume that none of its many reader slots is free. */
  saturatedUntil: Map<string, number>;
}

export function createCaches(): BrokerCaches {
  return {
    records: new RecordCache(),
    blobs: new GenerationalCache(MAX_BLOB_CHARS),
    deliveries: new DeliveryCache(),
    unmovableEndpoints: new GenerationalCache(MAX_UNMOVABLE_ENDPOINTS),
    entriesPerSegment: new Map(),
    failingTypes: new Map(),
    oldestSegments: new Map(),
    saturatedUntil: new Map(),
  };
}
