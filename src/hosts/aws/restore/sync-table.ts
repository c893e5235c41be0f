import { isDeepStrictEqual } from 'node:util';
import type { WriteRequest } from '@aws-sdk/client-dynamodb';
import { decodeKey, encodeKey, type Row } from '../../../adapters/dynamodb/items.ts';
import { scanPages } from '../../../adapters/dynamodb/scan.ts';
import { attributes } from '../../../adapters/dynamodb/tables.ts';
import { serializeKey } from '../../../core/records/keys.ts';
import type { Key, TableName } from '../../../ports/store.ts';
import { type BatchContext, readRows, writeRows } from './batches.ts';

export interface TableSync {
  table: TableName;
  tableName: string;
  copyName: string;
  /** Rows that are neither overwritten nor deleted. */
  preservedKeys: Key[];
  now(): number;
  /** Runs before each page is written. It can throw to stop the sync. */
  onPage(scannedCount: number): Promise<void>;
}

/** Makes the table equal to its copy, one page at a time, writing only what differs. Returns the number of writes. */
export async function syncTable(context: BatchContext, sync: TableSync): Promise<number> {
  const { table, tableName, copyName } = sync;
  const preservedIds = new Set(sync.preservedKeys.filter((key) => key.table === table).map(serializeKey));
  const getId = (row: Row): string => serializeKey(decodeKey(table, row));
  const getKey = (row: Row): Row => encodeKey(decodeKey(table, row));
  const isExpired = (row: Row): boolean => Number(row[attributes.ttl]?.N ?? Infinity) * 1000 <= sync.now();
  let [scannedCount, writeCount] = [0, 0];

  /**
   * Scans `scannedTable`, and writes a request for each row that has no counterpart in `otherTable` for which `isMatch`
   * holds.
   */
  async function reconcile(
    scannedTable: string,
    otherTable: string,
    isMatch: (row: Row, counterpart: Row | undefined) => boolean,
    createRequest: (row: Row) => WriteRequest,
  ): Promise<void> {
    for await (const page of scanPages(context.dynamodb, scannedTable)) {
      const rows = new Map(page.filter((row) => !preservedIds.has(getId(row))).map((row) => [getId(row), row]));
      const differing: Row[] = [];
      await readRows(context, otherTable, [...rows.values()].map(getKey), (counterpart) => {
        const row = rows.get(getId(counterpart));
        rows.delete(getId(counterpart));
        if (row && !isMatch(row, counterpart)) differing.push(row);
      });
      for (const row of rows.values()) if (!isMatch(row, undefined)) differing.push(row);
      scannedCount += page.length;
      await sync.onPage(scannedCount);
      await writeRows(context, tableName, differing.map(createRequest));
      writeCount += differing.length;
    }
  }

  await reconcile(
    copyName,
    tableName,
    // TTL deletes expired rows from the table, but not from the copy.
    (row, counterpart) => (counterpart ? isDeepStrictEqual(row, counterpart) : isExpired(row)),
    (row) => ({ PutRequest: { Item: row } }),
  );
  await reconcile(
    tableName,
    copyName,
    (_, counterpart) => counterpart !== undefined,
    (row) => ({ DeleteRequest: { Key: getKey(row) } }),
  );
  return writeCount;
}
