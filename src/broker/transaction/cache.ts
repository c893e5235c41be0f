import type { RecordRef } from '../../core/records/keys.ts';
import type { Item } from '../../ports/store.ts';

const MAX_RECORD_CHARS = 4 * 1024 * 1024;
/** Other processes write group records often, and a stale one costs a cancelled transaction. */
const GROUP_RECORD_TTL_MS = 1000;
const ITEM_OVERHEAD_CHARS = 200;

export const estimateItemSize = (item: Item | null): number => ITEM_OVERHEAD_CHARS + (item?.data.length ?? 0);

/** Keeps between one and two generations of `maxSize`. It is far cheaper to create and to fill than an LRU list. */
export class GenerationalCache<Value> {
  readonly #maxSize: number;
  #young = new Map<string, Value>();
  #old = new Map<string, Value>();
  #size = 0;

  constructor(maxSize: number) {
    this.#maxSize = maxSize;
  }

  get(key: string): Value | undefined {
    return this.#young.get(key) ?? this.#old.get(key);
  }

  set(key: string, value: Value, size: number): void {
    this.#size += size;
    if (this.#size > this.#maxSize) {
      this.#old = this.#young;
      this.#young = new Map();
      this.#size = size;
    }
    this.#young.set(key, value);
  }

  /** Removes the entry, and returns its value. */
  take(key: string): Value | undefined {
    const value = this.get(key);
    this.#young.delete(key);
    this.#old.delete(key);
    return value;
  }
}

/** The endpoints and group records that this process last read or wrote. Null means that the record was absent. */
export class RecordCache {
  readonly #entries = new GenerationalCache<{ item: Item | null; expiresAt: number }>(MAX_RECORD_CHARS);

  get(ref: RecordRef, now: number): Item | null | undefined {
    const entry = this.#entries.get(ref.id);
    return entry && entry.expiresAt > now ? entry.item : undefined;
  }

  set({ kind, id }: RecordRef, item: Item | null, now: number): void {
    if (kind !== 'endpoint' && kind !== 'group') return;
    const expiresAt = kind === 'group' ? now + GROUP_RECORD_TTL_MS : Infinity;
    this.#entries.set(id, { item, expiresAt }, estimateItemSize(item));
  }
}
