import { randomBytes, randomUUID } from 'node:crypto';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { setUpParley } from '../../bench/workloads/parley.ts';
import { createWorkloadRunner } from '../../bench/workloads/workloads.ts';
import { createTables } from '../../src/adapters/dynamodb/create-tables.ts';
import { createDynamoStore } from '../../src/adapters/dynamodb/store.ts';
import { createBroker } from '../../src/broker/broker.ts';
import { createConnection } from '../../src/client/connection.ts';
import { createEngineClient, startEngine } from '../../src/hosts/embedded/storage/engine.ts';
import { tableNames } from '../../src/hosts/embedded/storage/open-storage.ts';
import { sleep } from '../../src/util/sleep.ts';
import { Meter } from '../../test-support/meter/meter.ts';
import { getDollarsPerMillion, sumUsages } from '../../test-support/meter/usage.ts';

let database;
beforeEach(async () => {
  database = await startEngine();
  await createTables(createEngineClient(database.url), tableNames);
});
afterEach(() => database.stop());

/** A metered store, and the `ConsumedCapacity` that the database reports for the same calls. */
function createMeteredStore() {
  const meter = new Meter();
  const reported = { calls: 0, readUnits: 0, writeUnits: 0 };
  const client = createEngineClient(database.url);
  client.middlewareStack.add(
    (next, { commandName }) =>
      async (args) => {
        reported.calls++;
        const response = await next({ ...args, input: { ...args.input, ReturnConsumedCapacity: 'INDEXES' } });
        const counter = /Get|Query/.test(commandName) ? 'readUnits' : 'writeUnits';
        for (const capacity of [response.output.ConsumedCapacity].flat()) reported[counter] += capacity.CapacityUnits;
        return response;
      },
    { step: 'initialize' },
  );
  const getMeteredUsage = () => {
    const { calls, readUnits, writeUnits, wastedUnits } = meter.ledger.getTotal();
    return { calls, readUnits, writeUnits: writeUnits - wastedUnits };
  };
  return { meter, reported, getMeteredUsage, store: meter.wrapStore(createDynamoStore(client, tableNames), 'test') };
}

const buildKey = (partition, sort = '#') => ({ table: 'queues', partition, sort });
const buildPut = (key, bytes, previous, overrides = {}) => ({
  kind: 'put',
  key,
  expectedVersion: previous?.item.version ?? null,
  item: { key, version: randomUUID(), format: 1, data: randomBytes(bytes).toString('base64'), ...overrides },
});

test.each([10, 700, 1500, 9000])(
  'each kind of call on items of %i bytes costs what the database reports',
  async (bytes) => {
    const { store, reported, getMeteredUsage } = createMeteredStore();
    const key = buildKey(`G#q#${bytes}`);
    const secondKey = buildKey(key.partition, 'next');
    const ready = { partition: `q${bytes}`, sort: 'a' };
    const entered = buildPut(key, bytes, undefined, { ready });
    const reprojected = buildPut(key, bytes, entered, { ready: { ...ready, lockInfo: 'locked' } });
    const moved = buildPut(key, bytes, reprojected, { ready: { ...ready, sort: 'b' } });
    const shrunk = buildPut(key, 1, moved);
    const steps = {
      'entering an index': () => store.write(entered),
      'a projected change': () => store.write(reprojected),
      'a transaction that moves an entry': () =>
        store.transact([moved, buildPut(secondKey, bytes, undefined, { due: ready })], randomUUID()),
      'one read': () => store.get([key]),
      'a read of a missing item': () => store.get([buildKey('G#q#none')]),
      'a batch read': () => store.get([key, secondKey]),
      'a query': () => store.query('queues', key.partition, { limit: 10 }),
      'an index query': () => store.queryIndex('queues', 'ready', ready.partition, { limit: 10 }),
      'a check': () => store.transact([{ kind: 'check', key, expectedVersion: moved.item.version }], randomUUID()),
      'shrinking and leaving an index': () => store.write(shrunk),
      'a batch delete': () => store.remove([secondKey, buildKey('G#q#none')]),
      'a delete': () => store.write({ kind: 'delete', key, expectedVersion: shrunk.item.version }),
    };
    for (const [name, step] of Object.entries(steps)) {
      await step();
      expect(getMeteredUsage(), name).toEqual(reported);
    }
  },
);

test('a rejected write is charged in full, and counted as wasted', async () => {
  const { store, meter } = createMeteredStore();
  const first = buildPut(buildKey('G#q#taken'), 10);
  await store.write(first);
  meter.takeLedger();
  await expect(store.write(buildPut(first.key, 10))).rejects.toThrow();
  await expect(
    store.transact([buildPut(first.key, 10), buildPut(buildKey('G#q#other'), 10)], randomUUID()),
  ).rejects.toThrow();
  expect(meter.ledger.getTotal()).toMatchObject({ calls: 2, writeUnits: 5, wastedUnits: 5 });
});

test.each([1, 100])('the ping-pong workload in batches of %i costs what the database reports', async (batchSize) => {
  const { store, reported, getMeteredUsage } = createMeteredStore();
  const texts = new Map();
  const blobs = { put: async (id, text) => texts.set(id, text), get: async (id) => texts.get(id) };
  const observer = createConnection(createBroker({ store, blobs, scheduleEvent: async () => {}, now: Date.now }));
  const benchmarkCase = {
    workload: 'ping-pong',
    interfaceName: 'direct',
    batchSize,
    bodySize: '260B',
    groupCount: 1,
    readerCount: 1,
  };
  const system = await setUpParley({ observer, connect: () => observer, sleep }, benchmarkCase);
  const stop = await system.startReaders();
  await createWorkloadRunner(system, benchmarkCase)(3);
  await stop();
  expect(reported.writeUnits).toBeGreaterThan(30);
  expect(getMeteredUsage()).toEqual(reported);
});

test('S3 requests are counted and priced', async () => {
  const meter = new Meter();
  const doNothing = async () => {};
  const blobs = meter.wrapBlobStore({ put: doNothing, get: doNothing, delete: doNothing }, 'test');
  await Promise.all([blobs.put('a', 'text'), blobs.get('a'), blobs.get('a'), blobs.delete('a')]);
  expect(getDollarsPerMillion(meter.ledger.getTotal())).toBeCloseTo(5.8);
  expect(getDollarsPerMillion(sumUsages([{ writeUnits: 8, readUnits: 4 }]))).toBe(5.5);
});

test('a deleted body is priced as a stored version for 35 days', async () => {
  const meter = new Meter();
  const doNothing = async () => {};
  await meter
    .wrapBlobStore({ put: doNothing, get: doNothing, delete: doNothing }, 'test')
    .put('a', 'é'.repeat(2 ** 19));
  // A million MiB are 977 GB, at $0.023 a GB-month.
  expect(getDollarsPerMillion(meter.ledger.getTotal(), ['s3GbMonths'])).toBeCloseTo(25.8, 1);
});
