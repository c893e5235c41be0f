import { tables } from '../../src/adapters/dynamodb/tables.ts';
import type {
  IndexEntry,
  IndexHit,
  IndexName,
  IndexRange,
  Item,
  Key,
  SortKeyRange,
  TableName,
} from '../../src/ports/store.ts';
import type { FaultInjector } from './fault-injector.ts';
import { SortedPartitions } from './partitions.ts';

export const MAX_INDEX_LAG_MS = 200_000;
const MAX_SORT_KEY = '\uffff';

export const serializeItemKey = ({ table, partition, sort }: Key): string => `${table}\0${partition}\0${sort}`;
const isSameIndexKey = (a?: IndexEntry, b?: IndexEntry): boolean =>
  a?.partition === b?.partition && a?.sort === b?.sort;

/** The stored items, and their eventually consistent indexes. */
export class Tables {
  /** Called for each write to a table that has a stream. */
  onWrite: (item: Item) => void = () => {};
  readonly #items: Record<TableName, SortedPartitions<Item>> = {
    conversations: new SortedPartitions(),
    queues: new SortedPartitions(),
    catalog: new SortedPartitions(),
  };
  readonly #indexHits = new SortedPartitions<IndexHit>();
  /** When each item's delayed index update applies. Later updates of that item are applied after it. */
  readonly #laggingUntil = new Map<string, number>();
  readonly #faults: FaultInjector;

  constructor(faults: FaultInjector) {
    this.#faults = faults;
  }

  get(key: Key): Item | undefined {
    return this.#items[key.table].get(key.partition, key.sort);
  }

  /** `undefined` deletes. */
  set(key: Key, item: Item | undefined): void {
    const previous = this.get(key);
    this.#items[key.table].set(key.partition, key.sort, item);
    for (const index of tables[key.table].indexes) {
      const [from, to] = [previous?.[index], item?.[index]];
      if (!isSameIndexKey(from, to) || from?.lockInfo !== to?.lockInfo) this.#reindex(key, index, from, to);
    }
    if (item && tables[key.table].stream) this.onWrite(item);
  }

  listRange(table: TableName, partition: string, { from = '', to = MAX_SORT_KEY, limit }: SortKeyRange): Item[] {
    return this.#items[table].listRange(partition, from, to, limit);
  }

  listIndexRange(table: TableName, index: IndexName, partition: string, range: IndexRange): IndexHit[] {
    const from = range.after ? `${toIndexSortKey(range.after, range.after.key)}\0` : (range.from ?? '');
    return this.#indexHits.listRange(
      `${table} ${index} ${partition}`,
      from,
      `${range.to ?? MAX_SORT_KEY}\0${MAX_SORT_KEY}`,
      range.limit,
    );
  }

  listAll(): Item[] {
    return Object.values(this.#items).flatMap((items) => items.listAll());
  }

  /** Deletes every item whose TTL has passed. Never calling it simulates the opposite extreme of TTL's delay. */
  deleteExpired(): void {
    const nowSeconds = this.#faults.scheduler.now / 1000;
    for (const { key, ttl } of this.listAll()) {
      if (tables[key.table].ttl && ttl !== undefined && ttl <= nowSeconds) this.set(key, undefined);
    }
  }

  #reindex(key: Key, index: IndexName, from: IndexEntry | undefined, to: IndexEntry | undefined): void {
    const { scheduler, random } = this.#faults;
    const updateIndex = (): void => {
      if (from) this.#indexHits.set(`${key.table} ${index} ${from.partition}`, toIndexSortKey(from, key), undefined);
      if (to) this.#indexHits.set(`${key.table} ${index} ${to.partition}`, toIndexSortKey(to, key), { ...to, key });
    };
    const lagMs = this.#faults.shouldInject('indexLag') ? random.logUniform(5, MAX_INDEX_LAG_MS) : 0;
    const id = index + serializeItemKey(key);
    if (lagMs === 0 && !this.#laggingUntil.has(id)) {
      updateIndex();
      return;
    }
    const updateAt = Math.max(scheduler.now + lagMs, (this.#laggingUntil.get(id) ?? 0) + 1);
    this.#laggingUntil.set(id, updateAt);
    scheduler.schedule(updateAt - scheduler.now, () => {
      updateIndex();
      if (this.#laggingUntil.get(id) === updateAt) this.#laggingUntil.delete(id);
    });
  }
}

function toIndexSortKey(entry: IndexEntry, key: Key): string {
  return `${entry.sort}\0${key.partition}\0${key.sort}`;
}
