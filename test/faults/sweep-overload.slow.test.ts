// The sweep on a virtual clock, with more due records than it can process before its deadline.
import { expect, test } from 'vitest';
import { SimulatedRegion } from '../../bench/model/region.ts';
import { createBroker } from '../../src/broker/broker.ts';
import { getShardCounts, partitions } from '../../src/core/records/indexes.ts';
import { encodeSortableNumber, refs } from '../../src/core/records/keys.ts';
import type { BrokerEvent } from '../../src/ports/events.ts';
import type { Ports } from '../../src/ports/ports.ts';
import type { IndexHit, RecordStore } from '../../src/ports/store.ts';
import { DEFAULT_DUE_SHARDS } from '../../src/protocol/limits.ts';

const MINUTE_MS = 60_000;
const shardCounts = getShardCounts({ dueShards: DEFAULT_DUE_SHARDS });

/** Replaces some partitions of the `due` index with `countPerShard` generated hits, so that millions cost no memory. */
function withGeneratedHits(region: SimulatedRegion, countPerShard: number, createHit: CreateHit): RecordStore {
  const queryIndex: RecordStore['queryIndex'] = async (table, index, partition, range) => {
    const page = await region.store.queryIndex(table, index, partition, range);
    const first = index === 'due' && createHit(table, partition, 0);
    if (!first || first.sort > (range.to ?? first.sort)) return page;
    const start = range.after ? getHitIndex(range.after.key) + 1 : 0;
    const length = Math.min(range.limit, countPerShard - start);
    const items = Array.from({ length }, (_, offset) => createHit(table, partition, start + offset));
    return { items, hasMore: start + length < countPerShard };
  };
  const { store } = region;
  const methods = ['get', 'query', 'write', 'transact', 'remove'].map((name) => [name, store[name].bind(store)]);
  return { ...Object.fromEntries(methods), queryIndex };
}

type CreateHit = (table: string, partition: string, index: number) => IndexHit | undefined;
const getHitIndex = ({ partition }: IndexHit['key']): number => Number(/(\d+)\D*$/.exec(partition)[1]);

function createTimerHit(dueAt: number): CreateHit {
  return (table, partition, index) => {
    if (table !== 'conversations') return undefined;
    const key = refs.endpoint({ service: 'Shop', handle: `${partition}-${index}` }).key;
    return { partition, sort: encodeSortableNumber(dueAt), key };
  };
}

function createTestBroker(region: SimulatedRegion, ports: Partial<Ports>) {
  const errors: BrokerEvent[] = [];
  const broker = createBroker({
    name: 'Main',
    store: region.store,
    blobs: region.blobs,
    invoker: { startReader: async () => {}, invokeTarget: async () => ({ unreachable: 'No target runs here.' }) },
    scheduleEvent: async () => {},
    now: () => Math.floor(region.now()),
    sleep: region.sleep,
    random: region.random.next,
    report: (event) => event.event === 'error' && errors.push(event),
    ...ports,
  });
  /** Runs one sweep, and then sleeps until a minute after its start. */
  async function sweepOnce(): Promise<void> {
    const startedAt = region.now();
    await broker.runSweep();
    expect(errors).toEqual([]);
    expect(region.now() - startedAt).toBeLessThan(MINUTE_MS);
    await region.sleep(startedAt + MINUTE_MS - region.now());
  }
  return { broker, sweepOnce };
}

/** Creates a `scheduleEvent` whose calls for records return together every `latencyMs`, as the entries of a batch do. */
function createSlowScheduler(
  region: SimulatedRegion,
  latencyMs: number,
  onRecord: (key: IndexHit['key']) => void,
): Ports['scheduleEvent'] {
  let response: Promise<void> | undefined;
  return (_, event) => {
    if (!('record' in event)) return Promise.resolve();
    onRecord(event.record);
    response ??= region.sleep(latencyMs).then(() => {
      response = undefined;
    });
    return response;
  };
}

test.each([
  { timerCount: 1_800_000, latencyMs: 20, maxSweeps: 23 },
  { timerCount: 8000, latencyMs: 9000, maxSweeps: 10 },
])(
  '$timerCount timers with SQS at $latencyMs ms are each scheduled once, by sweeps of under a minute',
  async ({ timerCount, latencyMs, maxSweeps }) => {
    const region = new SimulatedRegion();
    const nextIndexes = new Map<string, number>();
    let [scheduledCount, outOfOrderCount] = [0, 0];
    const scheduleEvent = createSlowScheduler(region, latencyMs, (key) => {
      const [shard] = /d\d-/.exec(key.partition);
      if (getHitIndex(key) !== (nextIndexes.get(shard) ?? 0)) outOfOrderCount++;
      nextIndexes.set(shard, getHitIndex(key) + 1);
      scheduledCount++;
    });
    const store = withGeneratedHits(region, timerCount / shardCounts.due, createTimerHit(region.now() + MINUTE_MS / 2));
    await region.run(async () => {
      // Each sweep runs in a new process, so only the stored cursors carry over.
      for (let count = 0; count < maxSweeps; count++)
        await createTestBroker(region, { store, scheduleEvent }).sweepOnce();
    });
    expect({ scheduledCount, outOfOrderCount }).toEqual({ scheduledCount: timerCount, outOfOrderCount: 0 });
  },
);

test('records before the cursor are ticked by every sweep, and scheduled again after it reaches the end', async () => {
  const region = new SimulatedRegion();
  const store = withGeneratedHits(region, 300, createTimerHit(region.now() - MINUTE_MS));
  const [ticked, scheduled] = [new Set<number>(), new Set<number>()];
  const { get } = store;
  store.get = (keys) => {
    for (const key of keys) if (key.table === 'conversations') ticked.add(getHitIndex(key));
    return get(keys);
  };
  const scheduleEvent = createSlowScheduler(region, 9000, (key) => scheduled.add(getHitIndex(key)));
  const { sweepOnce } = createTestBroker(region, { store, scheduleEvent });
  await region.run(async () => {
    for (const expectedRange of [
      [50, 249],
      [250, 299],
      [50, 249],
    ]) {
      ticked.clear();
      scheduled.clear();
      await sweepOnce();
      expect([Math.min(...scheduled), Math.max(...scheduled)]).toEqual(expectedRange);
      expect([Math.min(...ticked), Math.max(...ticked)]).toEqual([0, 49]);
    }
  });
});

test('a reader is started and a peer is called within a second, and timers do not wait for that peer', async () => {
  const region = new SimulatedRegion();
  const firstTimes: Record<string, number> = {};
  const recordFirstTime = (name: string): void => {
    firstTimes[name] ??= region.now();
  };
  const timeOut = async (): Promise<never> => {
    recordFirstTime('peer');
    await region.sleep(25_000);
    throw new Error('timed out');
  };
  const { broker, sweepOnce } = createTestBroker(region, {
    store: withGeneratedHits(region, 450_000, createTimerHit(region.now() + MINUTE_MS)),
    scheduleEvent: createSlowScheduler(region, 9000, () => recordFirstTime('timer')),
    invoker: { startReader: async () => recordFirstTime('reader'), invokeTarget: timeOut },
    createPeerClient: () => ({ post: timeOut, collect: timeOut, status: timeOut }),
  });
  await region.run(async () => {
    await broker.admin.applyCatalog({
      services: { Shop: {}, Stock: { contracts: ['DEFAULT'] } },
      peers: { Hub: { url: 'http://127.0.0.1:1', collect: true } },
    });
    await broker.admin.setActivation('Stock', { target: 'stock' });
    await broker.api.transact('Shop', { actions: [{ begin: { to: 'Stock', messages: [{ body: '1' }] } }] });
    expect(firstTimes).toEqual({});
    const startedAt = region.now();
    await sweepOnce();
    for (const name of ['reader', 'peer', 'timer']) expect(firstTimes[name] - startedAt, name).toBeLessThan(1000);
    expect(firstTimes.reader).toBeLessThan(firstTimes.timer);
  });
});

test('the recovery scan stores its progress at the deadline, and every shard advances', async () => {
  const region = new SimulatedRegion();
  const segmentCount = 100_000;
  const sort = encodeSortableNumber(region.now() - MINUTE_MS);
  const store = withGeneratedHits(region, segmentCount, (table, partition, index) => {
    if (table !== 'queues' || !partition.startsWith('b')) return undefined;
    return { partition, sort, key: refs.group({ queue: 'Stock', group: `${partition}-${index}` }).key };
  });
  const { query } = store;
  store.query = (...args) => region.sleep(1000).then(() => query(...args));
  const { broker, sweepOnce } = createTestBroker(region, { store });
  const readCursorIndexes = (): number[] =>
    JSON.parse(region.store.tables.get(refs.sweepCursors.key).data).recent.map((hit) =>
      hit ? getHitIndex(hit.key) : 0,
    );
  await region.run(async () => {
    await broker.admin.applyCatalog({ queues: { Stock: {} } });
    let previous: number[] = Array(shardCounts.recoveryScan).fill(0);
    for (let round = 0; round < 2; round++) {
      for (let count = 0; count < shardCounts.recoveryScan; count++) await sweepOnce();
      const indexes = readCursorIndexes();
      for (const [shard, index] of indexes.entries()) {
        expect(index, partitions.recoveryScan(shard)).toBeGreaterThan(previous[shard]);
        expect(index).toBeLessThan(segmentCount - 1);
      }
      previous = indexes;
    }
  });
});
