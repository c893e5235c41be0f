// Batch reads and writes of any size. A call can succeed for only a part of its items when the table is throttled.
import {
  BatchGetItemCommand,
  BatchWriteItemCommand,
  type DynamoDBClient,
  type WriteRequest,
} from '@aws-sdk/client-dynamodb';
import pMap from 'p-map';
import type { Row } from '../../../adapters/dynamodb/items.ts';

export interface BatchContext {
  dynamodb: DynamoDBClient;
  sleep(ms: number): Promise<void>;
}

const GET_BATCH_SIZE = 100;
const WRITE_BATCH_SIZE = 25;
const CONCURRENCY = 8;
const MAX_DELAY_MS = 5000;

/** Calls `onRow` for each of `keys` that exists. Rows are not collected, since 100 of them can take 40 MB. */
export function readRows(
  context: BatchContext,
  tableName: string,
  keys: Row[],
  onRow: (row: Row) => void,
): Promise<void> {
  return sendBatches(context, keys, GET_BATCH_SIZE, async (Keys) => {
    const command = new BatchGetItemCommand({ RequestItems: { [tableName]: { Keys, ConsistentRead: true } } });
    const { Responses, UnprocessedKeys } = await context.dynamodb.send(command);
    for (const row of Responses?.[tableName] ?? []) onRow(row);
    return UnprocessedKeys?.[tableName]?.Keys ?? [];
  });
}

export function writeRows(context: BatchContext, tableName: string, requests: WriteRequest[]): Promise<void> {
  return sendBatches(context, requests, WRITE_BATCH_SIZE, async (batch) => {
    const command = new BatchWriteItemCommand({ RequestItems: { [tableName]: batch } });
    return (await context.dynamodb.send(command)).UnprocessedItems?.[tableName] ?? [];
  });
}

/** `send` returns the unprocessed items. DynamoDB throws if it can process none, so each repeat has fewer. */
async function sendBatches<Item>(
  { sleep }: BatchContext,
  items: Item[],
  batchSize: number,
  send: (batch: Item[]) => Promise<Item[]>,
): Promise<void> {
  const batches = Array.from({ length: Math.ceil(items.length / batchSize) }, (_, index) =>
    items.slice(index * batchSize, (index + 1) * batchSize),
  );
  async function sendBatch(batch: Item[]): Promise<void> {
    let unprocessed = await send(batch);
    for (let retryCount = 0; unprocessed.length > 0; retryCount++) {
      await sleep(Math.random() * Math.min(50 * 2 ** retryCount, MAX_DELAY_MS));
      unprocessed = await send(unprocessed);
    }
  }
  await pMap(batches, sendBatch, { concurrency: CONCURRENCY });
}
