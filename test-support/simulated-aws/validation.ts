import { encodeItem, measureRowBytes } from '../../src/adapters/dynamodb/items.ts';
import { tables } from '../../src/adapters/dynamodb/tables.ts';
import type { Change, Key, SortKeyRange } from '../../src/ports/store.ts';
import { serializeItemKey } from './tables.ts';

/** A call that DynamoDB would reject, or that the storage port forbids. It is always a bug in the caller. */
export class InvalidCallError extends Error {}

function assertValidCall(condition: unknown, requirement: string): void {
  if (!condition) throw new InvalidCallError(`Invalid store call: ${requirement}.`);
}

function validateKey({ partition, sort }: { partition: string; sort: string }): void {
  assertValidCall(partition && Buffer.byteLength(partition) <= 2048, 'a partition key must have 1 to 2,048 bytes');
  assertValidCall(/^[ -\x7f]{1,1024}$/.test(sort), 'a sort key must have 1 to 1,024 ASCII characters');
}

export function validateKeys(keys: Key[]): void {
  for (const key of keys) validateKey(key);
  assertValidCall(keys.length < 2 || new Set(keys.map(serializeItemKey)).size === keys.length, 'keys must be unique');
}

export function validateRange({ from, to, limit }: SortKeyRange): void {
  assertValidCall(Number.isInteger(limit) && limit > 0, `limit must be a positive integer, not ${limit}`);
  assertValidCall(
    to !== '' && (!from || !to || from <= to),
    `from (${from}) must not be greater than to (${to}), and to must not be empty`,
  );
}

export function validateChanges(changes: Change[]): void {
  validateKeys(changes.map(({ key }) => key));
  let totalBytes = 0;
  for (const change of changes) {
    if (change.kind !== 'put') continue;
    const { item } = change;
    const table = tables[item.key.table];
    for (const index of ['ready', 'due', 'list'] as const) {
      const entry = item[index];
      if (!entry) continue;
      assertValidCall(table.indexes.includes(index), `${item.key.table} has no ${index} index`);
      validateKey(entry);
    }
    // Computing the exact size compresses the item, which is slow, so it is skipped for items far below the limits.
    const bytes = item.data.length > 10_000 ? measureRowBytes(encodeItem(item)) : item.data.length;
    assertValidCall(bytes <= 400 * 1024, `an item must not exceed 400 KB, and this has ${bytes} bytes`);
    totalBytes += bytes;
  }
  assertValidCall(
    totalBytes <= 4 * 1024 * 1024,
    `a transaction must not exceed 4 MB, and this has ${totalBytes} bytes`,
  );
}

export function validateTransaction(changes: Change[], token: string, userWriteCount: number): void {
  assertValidCall(
    changes.length + userWriteCount > 0 && changes.length + userWriteCount <= 100,
    'a transaction must have 1 to 100 actions',
  );
  assertValidCall(token && token.length <= 36, 'token must have 1 to 36 characters');
  validateChanges(changes);
}
