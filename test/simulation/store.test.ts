import { describe, expect, test } from 'vitest';
import { FaultInjector } from '../../test-support/simulated-aws/fault-injector.ts';
import { Random } from '../../test-support/simulated-aws/random.ts';
import { Scheduler } from '../../test-support/simulated-aws/scheduler.ts';
import { SimulatedStore } from '../../test-support/simulated-aws/store.ts';
import { defineStoreCases } from '../adapters/storage-cases.ts';

function createStore(rates = {}) {
  const scheduler = new Scheduler();
  const faultInjector = new FaultInjector(scheduler, new Random(1));
  faultInjector.rates = rates;
  return { scheduler, store: new SimulatedStore(faultInjector) };
}

const buildKey = (sort: string) => ({ table: 'queues' as const, partition: 'p', sort });
const buildPut = (sort: string, overrides = {}) =>
  ({
    kind: 'put',
    key: buildKey(sort),
    expectedVersion: null,
    item: { key: buildKey(sort), version: 'v', format: 1, data: '', ...overrides },
  }) as const;

describe('the storage port on the simulated store', () => {
  const { scheduler, store } = createStore();
  const selfAdvancingStore = new Proxy(store, {
    get:
      (_, method) =>
      (...args) =>
        scheduler.run(store[method](...args)),
  });
  defineStoreCases(() => ({ store: selfAdvancingStore, hasUserRow: async (id) => store.userRows.has(id) }));
});

test('a running transaction is partly visible, and conflicts with other writes', async () => {
  const { scheduler, store } = createStore();
  const changes = Array.from({ length: 50 }, (_, index) => buildPut(`k${index}`));
  const sizes = new Set<number>();
  const errorKinds = new Set<string>();
  for (let ms = 0; ms < 200; ms++) {
    scheduler.spawn(ms, async () => sizes.add((await store.query('queues', 'p', { limit: 99 })).items.length));
    scheduler.spawn(ms, () =>
      store
        .write({ kind: 'delete', key: buildKey(`k${ms % 50}`), expectedVersion: 'other' })
        .catch(({ kind }) => errorKinds.add(kind)),
    );
  }
  await scheduler.run(Promise.all([store.transact(changes, 'token'), scheduler.sleep(1000)]));
  expect([...sizes].some((size) => size > 0 && size < 50)).toBe(true);
  expect([...errorKinds].sort()).toEqual(['busy', 'conflict']);
});

test.each([
  ['lostRequest', 0],
  ['lostResponse', 1],
  ['lateWrite', 1],
])('after %s the outcome is unknown to the caller, and %i items are written', async (fault, count) => {
  const { scheduler, store } = createStore({ [fault]: 1 });
  await expect(scheduler.run(store.write(buildPut('a')))).rejects.toMatchObject({ kind: 'unknown' });
  await scheduler.run(scheduler.sleep(60_000));
  expect(store.tables.listAll()).toHaveLength(count);
});

test('a lagging index catches up in the order of the writes', async () => {
  const { scheduler, store } = createStore({ indexLag: 1 });
  const listIndexSortKeys = () =>
    store.tables.listIndexRange('queues', 'due', 'd', { limit: 99 }).map(({ sort }) => sort);
  for (let index = 0; index < 20; index++)
    store.tables.set(buildKey('a'), buildPut('a', { due: { partition: 'd', sort: `${index}` } }).item);
  expect(listIndexSortKeys()).toEqual([]);
  await scheduler.run(scheduler.sleep(600_000));
  expect(listIndexSortKeys()).toEqual(['19']);
});
