import {
  BatchGetItemCommand,
  BatchWriteItemCommand,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  type QueryCommandInput,
  TransactWriteItemsCommand,
} from '@aws-sdk/client-dynamodb';
import pMap from 'p-map';
import {
  type Item,
  type Key,
  type QueryPage,
  type RecordStore,
  StoreError,
  type TableName,
} from '../../ports/store.ts';
import { type TransactionItemCounts, toStoreError } from './errors.ts';
import { buildKeyCondition, buildKeyedInput, buildPutInput, buildTransactItem } from './expressions.ts';
import { decodeIndexHit, decodeItem, decodeKey, encodeIndexEntry, encodeKey, type Row } from './items.ts';
import { attributes, indexes } from './tables.ts';

const KEYS_PER_BATCH_GET = 100;
const KEYS_PER_BATCH_WRITE = 25;
const BATCH_CONCURRENCY = 8;

export type CommandSender = Pick<DynamoDBClient, 'send'>;

/** The `RecordStore` port on DynamoDB. `client` must not retry: see `createDynamoClient`. */
export function createDynamoStore(client: CommandSender, names: Record<TableName, string>): RecordStore {
  async function getItem(key: Key): Promise<Item | undefined> {
    const input = { TableName: names[key.table], Key: encodeKey(key), ConsistentRead: true };
    const { Item: row } = await mapErrors(client.send(new GetItemCommand(input)));
    return row && decodeItem(key.table, row);
  }

  async function getItems(keys: Key[]): Promise<(Item | undefined)[]> {
    const itemsById = new Map<string, Item>();
    await sendInBatches(keys, KEYS_PER_BATCH_GET, async (batch) => {
      const RequestItems = groupByTable(batch, (Keys) => ({ Keys, ConsistentRead: true }));
      const { Responses, UnprocessedKeys } = await mapErrors(client.send(new BatchGetItemCommand({ RequestItems })));
      return listTables(batch).flatMap((table) => {
        for (const row of Responses?.[names[table]] ?? [])
          itemsById.set(serializeKey(decodeKey(table, row)), decodeItem(table, row));
        return (UnprocessedKeys?.[names[table]]?.Keys ?? []).map((row) => decodeKey(table, row));
      });
    });
    return keys.map((key) => itemsById.get(serializeKey(key)));
  }

  function groupByTable<T>(keys: Key[], buildRequest: (rows: Row[]) => T): Record<string, T> {
    const encodeTableKeys = (table: TableName): Row[] => keys.filter((key) => key.table === table).map(encodeKey);
    return Object.fromEntries(listTables(keys).map((table) => [names[table], buildRequest(encodeTableKeys(table))]));
  }

  /** Returns the first non-empty page. DynamoDB can return a page with no items and a `LastEvaluatedKey`. */
  async function queryFirstPage<T>(input: QueryCommandInput, convert: (row: Row) => T): Promise<QueryPage<T>> {
    const page = await mapErrors(client.send(new QueryCommand(input)));
    const { Items: rows = [], LastEvaluatedKey: lastKey } = page;
    if (rows.length === 0 && lastKey) return queryFirstPage({ ...input, ExclusiveStartKey: lastKey }, convert);
    return { items: rows.map(convert), hasMore: lastKey !== undefined };
  }

  return {
    get: async (keys) => (keys.length === 1 ? [await getItem(keys[0] as Key)] : getItems(keys)),

    query(table, partition, range) {
      const input = {
        TableName: names[table],
        ConsistentRead: true,
        ...buildKeyCondition(attributes, partition, range),
      };
      return queryFirstPage(input, (row) => decodeItem(table, row));
    },

    queryIndex(table, index, partition, range) {
      const input = {
        TableName: names[table],
        IndexName: index,
        ExclusiveStartKey: range.after && { ...encodeKey(range.after.key), ...encodeIndexEntry(index, range.after) },
        ...buildKeyCondition(indexes[index], partition, range),
      };
      return queryFirstPage(input, (row) => decodeIndexHit(table, index, row));
    },

    async write(change) {
      const table = names[change.key.table];
      if (change.kind === 'check') throw new Error('A check can only be part of a transaction.');
      if (change.kind === 'put') await mapErrors(client.send(new PutItemCommand(buildPutInput(table, change))));
      else await mapErrors(client.send(new DeleteItemCommand(buildKeyedInput(table, change))));
    },

    async transact(changes, token, writes = []) {
      const TransactItems = [...changes.map((change) => buildTransactItem(names[change.key.table], change)), ...writes];
      const command = new TransactWriteItemsCommand({ TransactItems, ClientRequestToken: token });
      await mapErrors(client.send(command), { broker: changes.length, user: writes.length });
    },

    remove: (keys) =>
      sendInBatches(keys, KEYS_PER_BATCH_WRITE, async (batch) => {
        const RequestItems = groupByTable(batch, (rows) => rows.map((Key) => ({ DeleteRequest: { Key } })));
        const { UnprocessedItems } = await mapErrors(client.send(new BatchWriteItemCommand({ RequestItems })));
        return listTables(batch).flatMap((table) =>
          (UnprocessedItems?.[names[table]] ?? []).map((unprocessed) =>
            decodeKey(table, unprocessed.DeleteRequest?.Key ?? {}),
          ),
        );
      }),
  };
}

async function mapErrors<T>(call: Promise<T>, itemCounts?: TransactionItemCounts): Promise<T> {
  try {
    return await call;
  } catch (error) {
    throw toStoreError(error, itemCounts);
  }
}

/**
 * `send` returns the keys that DynamoDB left unprocessed, which are resent. A call that processes no key throws `busy`.
 */
async function sendInBatches(keys: Key[], batchSize: number, send: (batch: Key[]) => Promise<Key[]>): Promise<void> {
  async function sendBatch(batch: Key[]): Promise<void> {
    const unprocessed = await send(batch);
    if (unprocessed.length === batch.length) throw new StoreError('busy', 'DynamoDB processed none of a batch.');
    if (unprocessed.length > 0) await sendBatch(unprocessed);
  }
  const batches = Array.from({ length: Math.ceil(keys.length / batchSize) }, (_, index) =>
    keys.slice(index * batchSize, (index + 1) * batchSize),
  );
  await pMap(batches, sendBatch, { concurrency: BATCH_CONCURRENCY });
}

function listTables(keys: Key[]): TableName[] {
  return [...new Set(keys.map((key) => key.table))];
}

function serializeKey({ table, partition, sort }: Key): string {
  return JSON.stringify([table, partition, sort]);
}
