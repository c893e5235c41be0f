import { aroundAll, expect, test } from 'vitest';
import { buildCostCase, measureCost, withCostModel } from '../../bench/sections/costs.ts';
import { withIdleModel } from '../../bench/sections/idle.ts';
import { countersByBill, getDollarsPerMillion, sumUsages } from '../../test-support/meter/usage.ts';

// These run on a virtual clock, so a loaded machine does not change them. Lower a ceiling when its figure falls.

let model;
// Counts do not depend on JIT state, so the cases share one child process.
aroundAll((runSuite) =>
  withCostModel((remoteModel) => {
    model = remoteModel;
    return runSuite();
  }),
);

function expectWithin(usage, [calls, writeUnits, readUnits]) {
  for (const [counter, ceiling] of Object.entries({ calls, writeUnits, readUnits })) {
    expect(usage[counter], counter).toBeGreaterThan(0);
    expect(Number(usage[counter].toPrecision(3)), counter).toBeLessThanOrEqual(ceiling);
  }
}

/** The maximum calls, write units and read units per message. */
const ceilings = [
  ['ping-pong', 1, 'direct', [9, 10, 5.6]],
  ['ping-pong', 1, 'push', [10.5, 10.1, 6.6]],
  ['ping-pong', 1, 'http', [11.5, 12, 7.3]],
  ['ping-pong', 1, 'library', [11.5, 12, 7.3]],
  ['counter', 1, 'push', [13.5, 17.5, 9]],
  ['counter', 10, 'library', [1.65, 2.3, 1.15]],
  ['counter', 100, 'library', [0.165, 0.45, 0.19]],
];

test.each(ceilings)(
  '%s in batches of %i through %s stays within %j',
  async (workload, batchSize, interfaceName, limits) => {
    const benchmarkCase = buildCostCase(workload, batchSize, workload === 'counter' ? { groups: 16, readers: 2 } : {});
    const { message } = await measureCost(model, interfaceName, benchmarkCase, batchSize === 1 ? 12 : 4);
    expectWithin(message, limits);
  },
);

test('a message that starts a reader stays within its ceilings', async () => {
  const { message, overhead } = await model.measureSparseCost(10);
  expectWithin(sumUsages([message, overhead]), [40, 16, 33]);
});

test("the outbox's hop costs one read, a transaction of three small records, and three SQS requests", async () => {
  const { message } = await model.measureOutboxCost(buildCostCase('ping-pong', 1, { groups: 1 }), 10);
  expect(message.writeUnits).toBeCloseTo(6);
  expect(message.readUnits).toBeCloseTo(1);
  expect(getDollarsPerMillion(message, countersByBill.sqs)).toBeCloseTo(1.5);
});

test('an idle broker with ten activated queues writes nothing, and costs under a dollar a month', async () => {
  const month = await withIdleModel((idleModel) => idleModel.measureIdleBroker(10));
  expect(month.readUnits).toBeGreaterThan(0);
  expect(month.writeUnits).toBe(0);
  expect(getDollarsPerMillion(month) / 1e6).toBeLessThan(1);
});
