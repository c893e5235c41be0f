import { type DynamoDBClient, paginateScan } from '@aws-sdk/client-dynamodb';
import type { Item, TableName } from '../../ports/store.ts';
import { decodeItem, type Row } from './items.ts';

/** Yields every item of `table`. It is not part of the `RecordStore` port, since only the repair after a restore may scan. */
export async function* scanTable(
  client: DynamoDBClient,
  names: Record<TableName, string>,
  table: TableName,
): AsyncGenerator<Item> {
  for await (const rows of scanPages(client, names[table])) for (const row of rows) yield decodeItem(table, row);
}

/** Yields every row of a table, in pages of at most 1 MB. A page can be empty. Only `client` retries. */
export async function* scanPages(client: DynamoDBClient, tableName: string): AsyncGenerator<Row[]> {
  for await (const page of paginateScan({ client }, { TableName: tableName, ConsistentRead: true })) {
    yield page.Items ?? [];
  }
}
