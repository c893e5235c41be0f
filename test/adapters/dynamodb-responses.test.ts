import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { expect, test } from 'vitest';
import { createTimeouts } from '../../src/adapters/aws-sdk/timeouts.ts';
import { createDynamoClient } from '../../src/adapters/dynamodb/client.ts';
import { encodeItem } from '../../src/adapters/dynamodb/items.ts';
import { createDynamoStore } from '../../src/adapters/dynamodb/store.ts';
import { parseActivationMarkers } from '../../src/adapters/dynamodb/stream-events.ts';
import { createEngineClient } from '../../src/hosts/embedded/storage/engine.ts';
import { createLocalConfig, type Responder, startScriptedServer } from './scripted-server.ts';

const tableNames = { conversations: 'Conversations', queues: 'Queues', catalog: 'Catalog' };
const createKey = (sort: string) => ({ table: 'queues' as const, partition: 'p', sort });
const item = { key: createKey('s'), version: 'v', format: 1, data: '{}' };
const put = { kind: 'put', key: item.key, expectedVersion: null, item } as const;
const userWrite = { Delete: { TableName: 'Ledger', Key: { id: { S: '1' } } } };

const respondWithJson =
  (buildOutput: (input) => object): Responder =>
  (response, body) =>
    response.end(JSON.stringify(buildOutput(JSON.parse(body))));
const respondWithError =
  (status: number, type: string, extraFields = {}): Responder =>
  (response) =>
    response
      .writeHead(status)
      .end(JSON.stringify({ __type: `com.amazonaws.dynamodb.v20120810#${type}`, message: type, ...extraFields }));
const respondWithCancellation = (...codes: string[]) =>
  respondWithError(400, 'TransactionCanceledException', { CancellationReasons: codes.map((Code) => ({ Code })) });
const resetConnection: Responder = (response) => response.destroy();

async function createScriptedStore(...responders: Responder[]) {
  const { url, bodies } = await startScriptedServer(...responders);
  return { store: createDynamoStore(createEngineClient(url), tableNames), bodies };
}

test.each([
  ['a server error', respondWithError(500, 'InternalServerError'), 'unknown'],
  ['a broken connection', resetConnection, 'unknown'],
  ['its token still in progress', respondWithError(400, 'TransactionInProgressException'), 'unknown'],
  ['throttling', respondWithError(400, 'ThrottlingException'), 'busy'],
  ['insufficient capacity', respondWithError(400, 'ProvisionedThroughputExceededException'), 'busy'],
  ['a conflicting transaction', respondWithCancellation('TransactionConflict', 'None'), 'busy'],
  ["throttling of the user's item", respondWithCancellation('None', 'ThrottlingError'), 'busy'],
  [
    "a busy record beside the user's failed condition",
    respondWithCancellation('TransactionConflict', 'ConditionalCheckFailed'),
    'busy',
  ],
  [
    "the broker's failed condition",
    respondWithCancellation('ConditionalCheckFailed', 'TransactionConflict'),
    'conflict',
  ],
  ["the user's failed condition", respondWithCancellation('None', 'ConditionalCheckFailed'), 'refused'],
  ["the user's invalid write", respondWithCancellation('None', 'ValidationError'), 'refused'],
  ["the broker's invalid write", respondWithCancellation('ValidationError', 'None'), undefined],
  ["a user's table that is missing", respondWithError(400, 'ResourceNotFoundException'), 'refused'],
  ['denied access', respondWithError(400, 'AccessDeniedException'), undefined],
])('a transaction that fails with %s is sent once', async (_, responder, errorKind) => {
  const { store, bodies } = await createScriptedStore(responder);
  const error = await store.transact([put], 'token', [userWrite]).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Error);
  expect([error.kind, bodies.length]).toEqual([errorKind, 1]);
});

test('a single write that conflicts with a transaction is busy', async () => {
  const { store } = await createScriptedStore(respondWithError(400, 'TransactionConflictException'));
  await expect(store.write(put)).rejects.toMatchObject({ kind: 'busy' });
});

test.each<[string, Responder]>([
  ['never arrives', () => {}],
  ['stops halfway', (response) => response.writeHead(200).write('{')],
])('a response that %s times out as unknown', async (_, responder) => {
  const { url } = await startScriptedServer(responder);
  const store = createDynamoStore(
    createDynamoClient({ ...createLocalConfig(url), requestHandler: createTimeouts(100) }),
    tableNames,
  );
  await expect(store.write(put)).rejects.toMatchObject({ kind: 'unknown' });
});

test("a client that repeats a write cannot turn the write's own success into a conflict", async () => {
  const { url } = await startScriptedServer(resetConnection, respondWithError(400, 'ConditionalCheckFailedException'));
  const store = createDynamoStore(new DynamoDBClient(createLocalConfig(url)), tableNames);
  await expect(store.write(put)).rejects.toMatchObject({ kind: 'unknown' });
});

test('a read is consistent, and is sent once whatever its error', async () => {
  const healthy = await createScriptedStore(respondWithJson(() => ({ Item: encodeItem(item) })));
  expect(await healthy.store.get([item.key])).toEqual([item]);
  expect(JSON.parse(healthy.bodies[0])).toMatchObject({ Key: { sk: { S: 's' } }, ConsistentRead: true });

  for (const [response, expected] of [
    [resetConnection, { kind: 'unknown' }],
    [respondWithError(400, 'ThrottlingException'), { kind: 'busy' }],
    [respondWithError(400, 'AccessDeniedException'), { name: 'AccessDeniedException' }],
  ] as const) {
    const { store, bodies } = await createScriptedStore(response);
    await expect(store.get([item.key])).rejects.toMatchObject(expected);
    expect(bodies).toHaveLength(1);
  }
});

test('unprocessed keys are requested again', async () => {
  const keys = Array.from({ length: 130 }, (_, index) => createKey(`k${index}`));
  const { store } = await createScriptedStore(
    respondWithJson(({ RequestItems: { Queues } }) => ({
      Responses: { Queues: Queues.Keys.slice(-9).map((key) => ({ ...encodeItem(item), ...key })) },
      UnprocessedKeys: Queues.Keys.length > 9 ? { Queues: { Keys: Queues.Keys.slice(0, -9) } } : {},
    })),
  );
  expect(await store.get(keys)).toEqual(keys.map((key) => ({ ...item, key })));
});

test('unprocessed deletes are sent again', async () => {
  const sorts = Array.from({ length: 30 }, (_, index) => `k${index}`);
  const deleted: string[] = [];
  const { store } = await createScriptedStore(
    respondWithJson(({ RequestItems: { Queues } }) => {
      deleted.push(...Queues.splice(0, 7).map(({ DeleteRequest }) => DeleteRequest.Key.sk.S));
      return { UnprocessedItems: Queues.length > 0 ? { Queues } : {} };
    }),
  );
  await store.remove(sorts.map(createKey));
  expect(deleted.sort()).toEqual(sorts.sort());
});

test('a query continues past empty pages', async () => {
  const LastEvaluatedKey = { pk: { S: 'p' }, sk: { S: 'r' } };
  const { store, bodies } = await createScriptedStore(
    respondWithJson(() => ({ Items: [], LastEvaluatedKey })),
    respondWithJson(() => ({ Items: [encodeItem(item)] })),
  );
  expect(await store.query('queues', 'p', { limit: 5 })).toEqual({ items: [item], hasMore: false });
  expect(JSON.parse(bodies[1])).toMatchObject({ ExclusiveStartKey: LastEvaluatedKey, ConsistentRead: true });
});

test('only stream records with an activation marker are reported', () => {
  const images = [encodeItem(item), encodeItem({ ...item, activationMarker: 'inventory' }), undefined];
  const Records = images.map((NewImage) => ({ dynamodb: { NewImage } }));
  expect(parseActivationMarkers({ Records })).toEqual([{ queue: 'inventory', key: item.key }]);
});
