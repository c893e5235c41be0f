import {
  encodeIndexEntry,
  encodeItem,
  encodeKey,
  measureRowBytes,
  type Row,
  WRITE_UNIT_BYTES,
} from '../../src/adapters/dynamodb/items.ts';
import { attributes, tables } from '../../src/adapters/dynamodb/tables.ts';
import { findRecordKind } from '../../src/core/records/keys.ts';
import type { IndexEntry, IndexHit, IndexName, Item, Key } from '../../src/ports/store.ts';

const READ_UNIT_BYTES = 4096;

/** The attributes of an item that determine what a write to it costs. */
export interface ItemFootprint extends Pick<Item, 'version' | IndexName> {
  bytes: number;
}

export function getItemFootprint(item: Item): ItemFootprint {
  const { version, ready, due, list } = item;
  return { version, ready, due, list, bytes: measureRowBytes(encodeItem(item)) };
}

export const toWriteUnits = (bytes: number): number => Math.max(1, Math.ceil(bytes / WRITE_UNIT_BYTES));
/** Read units of a strongly consistent read. A read that finds no item also costs one unit. */
export const toReadUnits = (bytes: number): number => Math.max(1, Math.ceil(bytes / READ_UNIT_BYTES));

export function getIndexHitBytes(index: IndexName, hit: IndexHit): number {
  const lockInfo: Row = hit.lockInfo === undefined ? {} : { [attributes.lockInfo]: { S: hit.lockInfo } };
  return measureRowBytes({ ...encodeKey(hit.key), ...encodeIndexEntry(index, hit), ...lockInfo });
}

/**
 * The index writes, with their units, caused by replacing `previous` with `next`. Adding an entry, removing it or
 * changing its projection is one write. Changing its key is two.
 */
export function listIndexWrites(
  key: Key,
  previous?: ItemFootprint,
  next?: ItemFootprint,
): [IndexName, IndexEntry, number][] {
  return tables[key.table].indexes.flatMap((index) => {
    const [from, to] = [previous?.[index], next?.[index]];
    const hasSameIndexKey = from?.partition === to?.partition && from?.sort === to?.sort;
    const writtenEntries = hasSameIndexKey ? (from?.lockInfo === to?.lockInfo ? [] : [to]) : [from, to];
    return writtenEntries.flatMap((entry): [IndexName, IndexEntry, number][] =>
      entry ? [[index, entry, toWriteUnits(getIndexHitBytes(index, { ...entry, key }))]] : [],
    );
  });
}

const RECORD_KINDS_BY_PREFIX: Record<string, string> = { R: 'idempotency', C: 'idempotency', M: 'slot', S: 'cursors' };

/** The record kind shown in the ledger's line labels. */
export function getRecordKind(key: Key): string {
  if (key.table === 'catalog') return 'catalog';
  const prefix = key.partition.split('#', 1)[0] as string;
  if (prefix.length > 1) return prefix;
  return RECORD_KINDS_BY_PREFIX[prefix] ?? (key.sort === '!' ? 'state' : (findRecordKind(key) ?? 'unknown'));
}
