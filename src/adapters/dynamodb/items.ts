import { constants, deflateRawSync, inflateRawSync } from 'node:zlib';
import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import type { IndexEntry, IndexHit, IndexName, Item, Key, TableName } from '../../ports/store.ts';
import { attributes, indexes, tables } from './tables.ts';

export type Row = Record<string, AttributeValue>;

/** DynamoDB bills a write for each started KB of the item. */
export const WRITE_UNIT_BYTES = 1024;

export function encodeKey(key: Key): Row {
  return { [attributes.partition]: { S: key.partition }, [attributes.sort]: { S: key.sort } };
}

export function decodeKey(table: TableName, row: Row): Key {
  return {
    table,
    partition: getStringAttribute(row, attributes.partition),
    sort: getStringAttribute(row, attributes.sort),
  };
}

export function encodeIndexEntry(index: IndexName, entry: IndexEntry): Row {
  return { [indexes[index].partition]: { S: entry.partition }, [indexes[index].sort]: { S: entry.sort } };
}

export function encodeItem(item: Item): Row {
  const row = encodeKey(item.key);
  row[attributes.version] = { S: item.version };
  row[attributes.format] = { N: String(item.format) };
  row[attributes.data] = { S: item.data };
  for (const index of tables[item.key.table].indexes) {
    const entry = item[index];
    if (entry) Object.assign(row, encodeIndexEntry(index, entry));
  }
  if (item.ready?.lockInfo !== undefined) row[attributes.lockInfo] = { S: item.ready.lockInfo };
  if (item.activationMarker !== undefined) row[attributes.activationMarker] = { S: item.activationMarker };
  if (item.ttl !== undefined) row[attributes.ttl] = { N: String(item.ttl) };
  if (measureRowBytes(row) <= WRITE_UNIT_BYTES) return row;

  const compressed = deflateRawSync(item.data, { level: constants.Z_BEST_SPEED });
  if (compressed.length < Buffer.byteLength(item.data)) {
    delete row[attributes.data];
    row[attributes.compressed] = { B: compressed };
  }
  return row;
}

export function decodeItem(table: TableName, row: Row): Item {
  const compressed = row[attributes.compressed]?.B;
  const item: Item = {
    key: decodeKey(table, row),
    version: getStringAttribute(row, attributes.version),
    format: Number(row[attributes.format]?.N),
    data: compressed ? inflateRawSync(compressed).toString() : getStringAttribute(row, attributes.data),
  };
  for (const index of tables[table].indexes) {
    if (row[indexes[index].partition]) item[index] = decodeIndexEntry(index, row);
  }
  if (row[attributes.activationMarker]) item.activationMarker = getStringAttribute(row, attributes.activationMarker);
  if (row[attributes.ttl]) item.ttl = Number(row[attributes.ttl]?.N);
  return item;
}

export function decodeIndexHit(table: TableName, index: IndexName, row: Row): IndexHit {
  return { ...decodeIndexEntry(index, row), key: decodeKey(table, row) };
}

/** The size that DynamoDB bills: names and values, with a number at one byte per two digits and one more. */
export function measureRowBytes(row: Row): number {
  let bytes = 0;
  for (const [name, { S, N, B }] of Object.entries(row)) {
    bytes += name.length + (N ? Math.ceil(N.length / 2) + 1 : Buffer.byteLength(S ?? B ?? ''));
  }
  return bytes;
}

function decodeIndexEntry(index: IndexName, row: Row): IndexEntry {
  const entry: IndexEntry = {
    partition: getStringAttribute(row, indexes[index].partition),
    sort: getStringAttribute(row, indexes[index].sort),
  };
  if (index === 'ready' && row[attributes.lockInfo]) entry.lockInfo = getStringAttribute(row, attributes.lockInfo);
  return entry;
}

function getStringAttribute(row: Row, name: string): string {
  const value = row[name]?.S;
  if (value === undefined) throw new Error(`A stored item has no attribute "${name}". Parley did not write it.`);
  return value;
}
