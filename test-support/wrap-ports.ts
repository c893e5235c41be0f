// Decorators for a test kit's `wrapPorts` option.
import type { BrokerOptions } from '../src/ports/ports.ts';
import type { BlobStore, Change, RecordStore } from '../src/ports/store.ts';

/** Returns a store that uses `overrides` and delegates every other method to `store`. */
export function overrideStore(store: RecordStore, overrides: Partial<RecordStore>): RecordStore {
  return Object.assign(Object.create(store), overrides);
}

type WriteInterceptor = (changes: Change[], apply: (changes?: Change[]) => Promise<void>) => Promise<void>;

/** Passes every conditional write, single or transactional, to `intercept`, which decides whether to apply it. */
export function interceptWrites({ store }: BrokerOptions, intercept: WriteInterceptor): Pick<BrokerOptions, 'store'> {
  return {
    store: overrideStore(store, {
      write: (change) => intercept([change], ([applied = change] = []) => store.write(applied)),
      transact: (changes, token, writes) =>
        intercept(changes, (applied = changes) => store.transact(applied, token, writes)),
    }),
  };
}

/** Keeps `blobIds` equal to the set of blobs that have been stored and not deleted. */
export function trackBlobs(blobs: BlobStore, blobIds: Set<string>): BlobStore {
  return {
    get: (id) => blobs.get(id),
    put: (id, text) => blobs.put(id, text).then(() => void blobIds.add(id)),
    delete: (id) => blobs.delete(id).then(() => void blobIds.delete(id)),
  };
}
