import { expect, test } from 'vitest';
import { addToCounter, bodySizes, createOrderSource, EMPTY_COUNTER } from '../../bench/workloads/orders.ts';
import { createWorkloadRunner } from '../../bench/workloads/workloads.ts';

/** Runs the counter workload against a system that applies `corruptBatch` to each batch. */
function runCounterWorkload(corruptBatch) {
  const counters = [EMPTY_COUNTER, EMPTY_COUNTER];
  const system = {
    isOrdered: true,
    sleep: async () => {},
    getCounter: async (_, group) => counters[group],
    async send(group, orders) {
      counters[group] = corruptBatch(orders).reduce(addToCounter, counters[group]);
    },
  };
  return createWorkloadRunner(system, {
    workload: 'counter',
    batchSize: 3,
    bodySize: '260B',
    groupCount: 2,
    readerCount: 1,
  })(4);
}

test('a run counts the messages that it checked', async () => {
  expect(await runCounterWorkload((orders) => orders)).toBe(24);
});

test.each([
  ['lost', (orders) => orders.slice(1)],
  ['duplicated', (orders) => [...orders, orders[0]]],
  ['out of order', (orders) => orders.toReversed()],
])('a run fails if a message is %s', async (_, corruptBatch) => {
  await expect(runCounterWorkload(corruptBatch)).rejects.toThrow(/deep-equal/);
});

test.each(Object.entries(bodySizes))('bodies of %s have that size, and are all different', (size, bytes) => {
  const texts = createOrderSource(size)(bytes > 1e5 ? 4 : 400).map((order) => JSON.stringify(order));
  expect(new Set(texts).size).toBe(texts.length);
  expect(Math.abs(texts.join('').length / texts.length / bytes - 1)).toBeLessThan(0.05);
});
