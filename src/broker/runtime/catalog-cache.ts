import type { Catalog } from '../../catalog/catalog.ts';
import { resolveCatalog } from '../../catalog/resolve.ts';
import type { QueueControl } from '../../core/records/admin-types.ts';
import { decodeBlob } from '../../core/records/codec.ts';
import { refs } from '../../core/records/keys.ts';
import type { BlobBacked } from '../../core/records/message-types.ts';
import { findTransmissionQueue } from '../../core/routing/names.ts';
import { getQueue } from '../../core/transaction/catalog-lookup.ts';
import { createMissingBlobError } from '../../core/transaction/placeholders.ts';
import { decodeLiveRecord, StaleReadError } from '../../core/transaction/unit-of-work.ts';
import type { Item } from '../../ports/store.ts';
import { readBlob } from '../transaction/reads.ts';
import type { StorageRuntime } from '../transaction/storage-runtime.ts';
import { buildQueueSettings, type QueueSettings } from './queue-settings.ts';

/** The maximum delay before another process sees a changed definition, a pause or an activation. */
export const CATALOG_CACHE_TTL_MS = 5000;

interface CatalogSnapshot {
  readAt: number;
  /** Orders concurrent refreshes, so that the result of an earlier one never replaces that of a later one. */
  refreshNumber: number;
  definitionsVersion: string | undefined;
  catalog: Catalog;
  settings: Map<string, QueueSettings>;
}

export class CatalogCache {
  readonly #runtime: StorageRuntime;
  #snapshot: CatalogSnapshot | undefined;
  #pendingRefresh: Promise<CatalogSnapshot> | undefined;
  #refreshCount = 0;

  constructor(runtime: StorageRuntime) {
    this.#runtime = runtime;
  }

  async getCatalog(): Promise<Catalog> {
    return (await this.#getSnapshot()).catalog;
  }

  /** Throws `unknown_queue` if the queue is not in the catalog even after a refresh. */
  async getSettings(queue: string): Promise<QueueSettings> {
    let snapshot = await this.#getSnapshot();
    if (!snapshot.catalog.queues.has(queue) && !findTransmissionQueue(snapshot.catalog, queue))
      snapshot = await this.refresh();
    getQueue(snapshot.catalog, queue);
    return snapshot.settings.get(queue) ?? { queue };
  }

  /** The queues whose readers the broker starts, including paused ones. */
  async listDispatchedQueues(): Promise<string[]> {
    const { settings } = await this.#getSnapshot();
    return Array.from(settings.values()).flatMap(({ queue, dispatch }) => (dispatch ? [queue] : []));
  }

  /** Reads nothing, so the result may be older than `CATALOG_CACHE_TTL_MS`. */
  findCachedSettings(queue: string): QueueSettings | undefined {
    return this.#snapshot?.settings.get(queue);
  }

  async refresh(): Promise<CatalogSnapshot> {
    const { store, now } = this.#runtime.ports;
    const readAt = now();
    const refreshNumber = ++this.#refreshCount;
    const [definitions, controls] = await store.get([refs.definitions.key, refs.controls.key]);
    const definitionsVersion = definitions?.version;
    const unchanged = this.#snapshot?.definitionsVersion === definitionsVersion ? this.#snapshot : undefined;
    const catalog = unchanged?.catalog ?? (await resolveCatalog(await this.#readContent(definitions)));
    const settings = buildQueueSettings(catalog, (await this.#readContent<QueueControl[]>(controls)) ?? []);
    if (!this.#snapshot || this.#snapshot.refreshNumber < refreshNumber) {
      this.#snapshot = { readAt, refreshNumber, definitionsVersion, catalog, settings };
    }
    return this.#snapshot;
  }

  #getSnapshot(): CatalogSnapshot | Promise<CatalogSnapshot> {
    if (this.#snapshot && this.#runtime.ports.now() - this.#snapshot.readAt < CATALOG_CACHE_TTL_MS)
      return this.#snapshot;
    this.#pendingRefresh ??= this.refresh()
      .catch((error: unknown) => (error instanceof StaleReadError ? this.refresh() : Promise.reject(error)))
      .finally(() => {
        this.#pendingRefresh = undefined;
      });
    return this.#pendingRefresh;
  }

  async #readContent<Content>(item: Item | undefined): Promise<Content | undefined> {
    const record = decodeLiveRecord(item, 0) as BlobBacked<Content> | undefined;
    if (!item || record?.blob === undefined) return record?.content;
    const text = await readBlob(this.#runtime, record.blob, item);
    if (text === null) throw createMissingBlobError(record.blob);
    return decodeBlob(item.key, text);
  }
}
