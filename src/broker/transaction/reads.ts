import type { KeyRange, RecordRef } from '../../core/records/keys.ts';
import { ReadRequired, type Snapshot, StaleReadError } from '../../core/transaction/unit-of-work.ts';
import type { Item } from '../../ports/store.ts';
import type { StorageRuntime } from './storage-runtime.ts';

/** Reads what a transaction function requires, concurrently. With `useCache`, a cached record replaces its read. */
export async function loadReads(
  runtime: StorageRuntime,
  snapshot: Snapshot,
  reads: ReadRequired['reads'],
  useCache = false,
): Promise<void> {
  const { refs = [], ranges = [], blobs = [] } = reads;
  const uncached = new Map<string, RecordRef>();
  for (const ref of refs) {
    const cached = useCache ? runtime.caches.records.get(ref, runtime.ports.now()) : undefined;
    if (cached === undefined) uncached.set(ref.id, ref);
    else {
      snapshot.items.set(ref.id, cached);
      snapshot.cachedIds.add(ref.id);
    }
  }
  await Promise.all([
    uncached.size > 0 && loadItems(runtime, snapshot, [...uncached.values()]),
    ...ranges.map(async (range) => snapshot.ranges.set(range.id, await readKeyRange(runtime, range))),
    ...blobs.map(async ({ id, owner }) => snapshot.blobs.set(id, await readBlob(runtime, id, owner))),
  ]);
}

/** Calls `evaluate`, which must not write to its unit of work, and repeats it after loading whatever it requires. */
export async function evaluateWithReads<T>(runtime: StorageRuntime, snapshot: Snapshot, evaluate: () => T): Promise<T> {
  for (;;) {
    try {
      return evaluate();
    } catch (error) {
      if (!(error instanceof ReadRequired)) throw error;
      await loadReads(runtime, snapshot, error.reads);
    }
  }
}

async function loadItems(runtime: StorageRuntime, snapshot: Snapshot, refs: RecordRef[]): Promise<void> {
  const items = await runtime.ports.store.get(refs.map(({ key }) => key));
  refs.forEach((ref, index) => {
    const item = items[index] ?? null;
    snapshot.items.set(ref.id, item);
    snapshot.cachedIds.delete(ref.id);
    if (runtime.config.reuseRecords) runtime.caches.records.set(ref, item, runtime.ports.now());
  });
}

/** The smallest sort key after `sort`, since no key contains a space or any lower character. */
export const getNextSortKey = (sort: string): string => `${sort} `;

async function readKeyRange(
  { ports: { store } }: StorageRuntime,
  { table, partition, from, to, limit }: KeyRange,
): Promise<Item[]> {
  const items: Item[] = [];
  for (let start = from; items.length < limit && start <= to;) {
    const page = await store.query(table, partition, { from: start, to, limit: limit - items.length });
    items.push(...page.items);
    const last = page.items.at(-1);
    if (!page.hasMore || !last) break;
    start = getNextSortKey(last.key.sort);
  }
  return items;
}

/** Null if the blob is missing although `owner`, the record that refers to it, is unchanged. */
export async function readBlob(
  { ports: { blobs, store }, caches }: StorageRuntime,
  id: string,
  owner?: Item | null,
): Promise<string | null> {
  const cached = caches.blobs.get(id);
  if (cached !== undefined) return cached;
  const text = await blobs.get(id);
  if (text === undefined) {
    const [current] = owner ? await store.get([owner.key]) : [];
    // A blob is deleted only after its record has been deleted or rewritten.
    if (!current || current.version !== owner?.version) throw new StaleReadError();
    return null;
  }
  caches.blobs.set(id, text, text.length);
  return text;
}
