import type { BlobStore, Change, Item, Key, RecordStore } from '../../src/ports/store.ts';
import {
  getIndexHitBytes,
  getItemFootprint,
  getRecordKind,
  listIndexWrites,
  toReadUnits,
  toWriteUnits,
} from './footprint.ts';
import { ItemVersionCache } from './item-version-cache.ts';
import { HOURS_PER_MONTH, type Usage, UsageLedger } from './usage.ts';

const KEYS_PER_BATCH_GET = 100;
const KEYS_PER_BATCH_WRITE = 25;
/** A deleted body stays as a noncurrent version for the default `recoveryPeriod`. */
const NONCURRENT_VERSION_MONTHS = (35 * 24) / HOURS_PER_MONTH;

type AttemptedChange = Pick<Change, 'kind' | 'key'> & { expectedVersion?: string | null; item?: Item };

/**
 * Counts what AWS would bill for the calls made through it, over any store. A rejected write is charged in full,
 * although DynamoDB's response does not report its units.
 */
export class Meter {
  ledger = new UsageLedger();
  /** Called with the units consumed on each partition key of a table or an index. */
  onPartitionUsage?: (key: string, counter: 'readUnits' | 'writeUnits', units: number) => void;
  readonly #itemVersions = new ItemVersionCache();

  /** Returns the current ledger, and starts an empty one. */
  takeLedger(): UsageLedger {
    const ledger = this.ledger;
    this.ledger = new UsageLedger();
    return ledger;
  }

  addUsage(component: string, operation: string, usage: Partial<Usage>): void {
    this.ledger.add(`${component}: ${operation}`, usage);
  }

  wrapStore(store: RecordStore, component: string): RecordStore {
    const chargeUnits = (operation: string, key: string, counter: 'readUnits' | 'writeUnits', units: number): void => {
      this.addUsage(component, operation, { [counter]: units });
      this.onPartitionUsage?.(key, counter, units);
    };

    const meterWrite = async (method: string, changes: AttemptedChange[], call: Promise<void>): Promise<void> => {
      const transitions = changes.map((change) => {
        const { kind, key, expectedVersion } = change;
        return {
          kind,
          key,
          previous: this.#itemVersions.findReplacedItem(key, expectedVersion),
          next: change.item && getItemFootprint(change.item),
        };
      });
      const isApplied = await call.then(
        () => true,
        () => false,
      );
      for (const { kind, key, previous, next } of transitions) {
        const operation = `${isApplied ? '' : 'rejected '}${method} ${getRecordKind(key)}`;
        const units = toWriteUnits(Math.max(previous?.bytes ?? 0, next?.bytes ?? 0)) * (method === 'transact' ? 2 : 1);
        chargeUnits(operation, `${key.table} ${key.partition}`, 'writeUnits', units);
        if (!isApplied) this.addUsage(component, operation, { wastedUnits: units });
        if (!isApplied || kind === 'check') continue;
        for (const [index, { partition }, indexUnits] of listIndexWrites(key, previous, next))
          chargeUnits(
            `${index} index of ${getRecordKind(key)}`,
            `${key.table} ${index} ${partition}`,
            'writeUnits',
            indexUnits,
          );
        this.#itemVersions.recordWrite(key, next);
      }
      return call;
    };
    const countCalls = (method: string, key: Key | undefined, calls = 1): void =>
      this.addUsage(component, `${method} ${key ? getRecordKind(key) : 'user item'}`, { calls });

    return {
      get: async (keys) => {
        countCalls('get', keys[0], Math.ceil(keys.length / KEYS_PER_BATCH_GET));
        const items = await store.get(keys);
        keys.forEach((key, index) => {
          chargeUnits(
            `get ${getRecordKind(key)}`,
            `${key.table} ${key.partition}`,
            'readUnits',
            toReadUnits(this.#itemVersions.recordRead(items[index])),
          );
        });
        return items;
      },
      query: async (table, partition, range) => {
        const key = { table, partition, sort: '0' };
        countCalls('query', key);
        const page = await store.query(table, partition, range);
        const bytes = page.items.reduce((sum, item) => sum + this.#itemVersions.recordRead(item), 0);
        chargeUnits(`query ${getRecordKind(key)}`, `${table} ${partition}`, 'readUnits', toReadUnits(bytes));
        return page;
      },
      queryIndex: async (table, index, partition, range) => {
        this.addUsage(component, `query ${index} index`, { calls: 1 });
        const page = await store.queryIndex(table, index, partition, range);
        const bytes = page.items.reduce((sum, hit) => sum + getIndexHitBytes(index, hit), 0);
        // An index read is eventually consistent, which costs half as much.
        chargeUnits(`query ${index} index`, `${table} ${index} ${partition}`, 'readUnits', toReadUnits(bytes) / 2);
        return page;
      },
      write: (change) => {
        countCalls('write', change.key);
        return meterWrite('write', [change], store.write(change));
      },
      transact: (changes, token, writes) => {
        countCalls('transact', changes[0]?.key);
        return meterWrite('transact', changes, store.transact(changes, token, writes));
      },
      remove: (keys) => {
        countCalls('remove', keys[0], Math.ceil(keys.length / KEYS_PER_BATCH_WRITE));
        const deletes = keys.map((key) => ({ kind: 'delete' as const, key }));
        return meterWrite('remove', deletes, store.remove(keys));
      },
    };
  }

  wrapBlobStore(blobs: BlobStore, component: string): BlobStore {
    const meterCall = <T>(usage: Partial<Usage>, call: Promise<T>): Promise<T> => {
      this.addUsage(component, 'S3', usage);
      return call;
    };
    return {
      put: (id, text) =>
        meterCall(
          { s3Puts: 1, s3GbMonths: (Buffer.byteLength(text) / 2 ** 30) * NONCURRENT_VERSION_MONTHS },
          blobs.put(id, text),
        ),
      get: (id) => meterCall({ s3Gets: 1 }, blobs.get(id)),
      delete: (id) => meterCall({ s3Deletes: 1 }, blobs.delete(id)),
    };
  }
}
