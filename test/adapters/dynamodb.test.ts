import { randomBytes } from 'node:crypto';
import {
  CreateTableCommand,
  DescribeTimeToLiveCommand,
  GetItemCommand,
  PutItemCommand,
} from '@aws-sdk/client-dynamodb';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createTables } from '../../src/adapters/dynamodb/create-tables.ts';
import { createDynamoHttpClient } from '../../src/adapters/dynamodb/http-client.ts';
import { encodeItem, measureRowBytes } from '../../src/adapters/dynamodb/items.ts';
import { createDynamoStore } from '../../src/adapters/dynamodb/store.ts';
import { createEngineClient, startEngine } from '../../src/hosts/embedded/storage/engine.ts';
import { defineStoreCases, USER_TABLE } from './storage-cases.ts';

const tableNames = { conversations: 'Conversations', queues: 'Queues', catalog: 'Catalog' };
const engine = await startEngine();
const client = createEngineClient(engine.url);
const store = createDynamoStore(client, tableNames);
const key = { table: 'catalog', partition: 'p', sort: 's' } as const;

beforeAll(async () => {
  await createTables(client, tableNames);
  await client.send(
    new CreateTableCommand({
      TableName: USER_TABLE,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: [{ AttributeName: 'id', KeyType: 'HASH' }],
      AttributeDefinitions: [{ AttributeName: 'id', AttributeType: 'S' }],
    }),
  );
});
afterAll(() => engine.stop());

describe.each([
  ['the SDK', store],
  ['plain JSON', createDynamoStore(createDynamoHttpClient(engine.url), tableNames)],
])('the storage port on dynoxide, through %s', (_, store) => {
  const hasUserRow = async (id: string) =>
    (await client.send(new GetItemCommand({ TableName: USER_TABLE, Key: { id: { S: id } } }))).Item !== undefined;
  defineStoreCases(() => ({ store, hasUserRow }));
});

test('creating the tables again changes nothing, and TTL is on', async () => {
  await createTables(client, tableNames);
  const { TimeToLiveDescription } = await client.send(new DescribeTimeToLiveCommand({ TableName: 'Conversations' }));
  expect(TimeToLiveDescription).toEqual({ AttributeName: 'ttl', TimeToLiveStatus: 'ENABLED' });
});

test('a missing table is a plain error', async () => {
  const misconfiguredStore = createDynamoStore(client, { ...tableNames, catalog: 'Missing' });
  await expect(misconfiguredStore.get([key])).rejects.toMatchObject({ name: 'ResourceNotFoundException' });
});

test("an invalid write of the user's is rejected", async () => {
  const writes = [{ Put: { TableName: USER_TABLE, Item: { wrong: { S: 'key' } } } }];
  const transaction = store.transact([{ kind: 'check', key, expectedVersion: null }], 'invalid', writes);
  await expect(transaction).rejects.toMatchObject({ kind: 'refused' });
});

test('an item is compressed only once it would cost a second write unit', async () => {
  const createRow = (data: string) => encodeItem({ key, version: 'v', format: 1, data });
  const measureWriteUnits = async (Item) =>
    (await client.send(new PutItemCommand({ TableName: 'Catalog', Item, ReturnConsumedCapacity: 'TOTAL' })))
      .ConsumedCapacity?.CapacityUnits;
  const freeBytes = 1024 - measureRowBytes(createRow(''));
  const fullRow = createRow('x'.repeat(freeBytes));
  expect([fullRow.z, await measureWriteUnits(fullRow)]).toEqual([undefined, 1]);
  expect(await measureWriteUnits(createRow('x'.repeat(freeBytes + 1)))).toBe(1);
  expect(await measureWriteUnits({ ...fullRow, d: { S: 'x'.repeat(freeBytes + 1) } })).toBe(2);
  const incompressibleRow = createRow(randomBytes(6000).toString('base64'));
  expect(await measureWriteUnits(incompressibleRow)).toBe(Math.ceil(measureRowBytes(incompressibleRow) / 1024));
});
