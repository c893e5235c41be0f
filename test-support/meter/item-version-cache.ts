import { serializeKey } from '../../src/core/records/keys.ts';
import type { Item, Key } from '../../src/ports/store.ts';
import { getItemFootprint, type ItemFootprint } from './footprint.ts';

const MAX_VERSIONS_PER_ITEM = 8;

/**
 * Recent footprints of each item. A write's cost depends on the item that it replaces, and responses can arrive out of
 * order, so several versions are kept.
 */
export class ItemVersionCache {
  /** Newest first. `undefined` stands for a deletion. */
  readonly #versions = new Map<string, (ItemFootprint | undefined)[]>();

  /** The footprint with `expectedVersion`, or the newest if there is no such version. `null` expects no item. */
  findReplacedItem(key: Key, expectedVersion?: string | null): ItemFootprint | undefined {
    return expectedVersion === null
      ? undefined
      : (this.#findVersion(key, expectedVersion) ?? this.#versions.get(serializeKey(key))?.[0]);
  }

  recordWrite(key: Key, footprint: ItemFootprint | undefined): void {
    if (footprint && this.#findVersion(key, footprint.version)) return;
    this.#versions.set(serializeKey(key), [
      footprint,
      ...(this.#versions.get(serializeKey(key)) ?? []).slice(0, MAX_VERSIONS_PER_ITEM - 1),
    ]);
  }

  /** Caches the item's footprint, and returns its size in bytes. */
  recordRead(item: Item | undefined): number {
    if (!item) return 0;
    const footprint = this.#findVersion(item.key, item.version) ?? getItemFootprint(item);
    this.recordWrite(item.key, footprint);
    return footprint.bytes;
  }

  #findVersion(key: Key, version: string | undefined): ItemFootprint | undefined {
    return this.#versions.get(serializeKey(key))?.find((footprint) => footprint && footprint.version === version);
  }
}
