import { serializeKey } from '../../core/records/keys.ts';
import type { Item, Key, RecordStore } from '../../ports/store.ts';
import { RequestBatcher } from '../../util/request-batcher.ts';

const KEYS_PER_GET = 100;
const KEYS_PER_REMOVE = 25;

const indexDistinctKeys = (keyLists: Key[][]): Map<string, Key> =>
  new Map(keyLists.flat().map((key) => [serializeKey(key), key]));

/**
 * Concurrent reads share a call, as do concurrent deletes. A call always begins after each of its requests was made.
 */
export function createBatchingStore(store: RecordStore, isSerial: boolean): RecordStore {
  const gets = new RequestBatcher<Key[], (Item | undefined)[]>({
    maxConcurrentBatches: isSerial ? 1 : 3,
    getWeight: (keys) => keys.length / KEYS_PER_GET,
    async sendBatch(keyLists) {
      if (keyLists.length === 1) return [await store.get(keyLists[0] ?? [])];
      const keysById = indexDistinctKeys(keyLists);
      const items = await store.get([...keysById.values()]);
      const byId = new Map(Array.from(keysById.keys(), (id, index) => [id, items[index]]));
      return keyLists.map((keys) => keys.map((key) => byId.get(serializeKey(key))));
    },
  });
  const removes = new RequestBatcher<Key[], void>({
    maxConcurrentBatches: isSerial ? 1 : 2,
    getWeight: (keys) => keys.length / KEYS_PER_REMOVE,
    async sendBatch(keyLists) {
      await store.remove([...indexDistinctKeys(keyLists).values()]);
      return [];
    },
  });
  return { ...store, get: (keys) => gets.add(keys), remove: (keys) => removes.add(keys) };
}
