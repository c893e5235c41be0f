import { deepStrictEqual } from 'node:assert';
import { createIndexRange } from '../../test-support/ranges.ts';
import { addToCounter, type BodySize, type Counter, createOrderSource, EMPTY_COUNTER, type Order } from './orders.ts';

export const workloads = ['counter', 'ping-pong'] as const;
export const batchSizes = [1, 10, 100];

export interface BenchmarkCase {
  workload: (typeof workloads)[number];
  /** The maximum number of messages in one send or receive. */
  batchSize: number;
  bodySize: BodySize;
  /** Each group has one conversation. */
  groupCount: number;
  /** For each queue that is read. */
  readerCount: number;
}

/**
 * A system under test. It adds each order to its group's counter at `Shop` in the commit that consumes it. While an
 * order has `hops` left, that commit also sends it to the other service, `Till` or `Shop`, with one fewer.
 */
export interface SystemUnderTest {
  /** Resolves once the orders are durably queued for `Shop`. */
  send(group: number, orders: Order[]): Promise<unknown>;
  getCounter(service: ServiceName, group: number): Promise<Counter | null>;
  sleep(ms: number): Promise<unknown>;
  /** Whether it guarantees order within a group. */
  isOrdered: boolean;
}

export type ServiceName = 'Shop' | 'Till';
export const getNextHop = (order: Order): Order | undefined =>
  order.hops ? { ...order, hops: order.hops - 1 } : undefined;

const POLL_INTERVAL_MS = 10;
const MAX_IDLE_POLLS = 12_000;

/**
 * Returns a function that runs `roundCount` rounds of the workload, checks every group's counter, and returns the
 * number of messages handled.
 */
export function createWorkloadRunner(
  system: SystemUnderTest,
  benchmarkCase: BenchmarkCase,
): (roundCount: number) => Promise<number> {
  const takeOrders = createOrderSource(benchmarkCase.bodySize);
  const groups = createIndexRange(benchmarkCase.groupCount);
  const expected = groups.map(() => EMPTY_COUNTER);
  const addExpected = (group: number, orders: Order[]): void => {
    expected[group] = orders.reduce(addToCounter, expected[group] as Counter);
  };

  async function runCounter(group: number, roundCount: number): Promise<void> {
    for (let round = 0; round < roundCount; round++) {
      const orders = takeOrders(benchmarkCase.batchSize);
      addExpected(group, orders);
      await system.send(group, orders);
    }
  }

  /** A round is one round trip, so that both services end with the same counter. */
  async function runPingPong(group: number, roundCount: number): Promise<void> {
    const orders = takeOrders(benchmarkCase.batchSize).map((order) => ({ ...order, hops: 2 * roundCount - 1 }));
    for (let round = 0; round < roundCount; round++) addExpected(group, orders);
    await system.send(group, orders);
  }

  return async (roundCount) => {
    const services: ServiceName[] = benchmarkCase.workload === 'ping-pong' ? ['Till', 'Shop'] : ['Shop'];
    await Promise.all(
      groups.map((group) => (benchmarkCase.workload === 'ping-pong' ? runPingPong : runCounter)(group, roundCount)),
    );
    for (const service of services) await waitForCounters(system, service, expected);
    return roundCount * benchmarkCase.batchSize * benchmarkCase.groupCount * services.length;
  };
}

/** `fill` sends `depth` messages, evenly over the groups, and adds them to the counters in `expected`. */
export function createBacklogLoader(
  system: SystemUnderTest,
  benchmarkCase: BenchmarkCase,
): { expected: Counter[]; fill(depth: number): Promise<unknown> } {
  const takeOrders = createOrderSource(benchmarkCase.bodySize);
  const expected = createIndexRange(benchmarkCase.groupCount).map(() => EMPTY_COUNTER);
  async function fillGroup(group: number, depth: number): Promise<void> {
    for (let sent = 0; sent < depth; sent += benchmarkCase.groupCount * benchmarkCase.batchSize) {
      const orders = takeOrders(benchmarkCase.batchSize);
      expected[group] = orders.reduce(addToCounter, expected[group] as Counter);
      await system.send(group, orders);
    }
  }
  return {
    expected,
    fill: (depth) => Promise.all(createIndexRange(benchmarkCase.groupCount).map((group) => fillGroup(group, depth))),
  };
}

/**
 * Waits until each group's count reaches that in `expected`, then compares the counters. It polls one group at a time.
 */
export async function waitForCounters(
  system: Omit<SystemUnderTest, 'send'>,
  service: ServiceName,
  expected: Counter[],
): Promise<void> {
  const toComparable = (counter: Counter): Counter => ({ ...counter, digest: system.isOrdered ? counter.digest : 0 });
  const actual = expected.map(() => EMPTY_COUNTER);
  const isBehind = (group: number): boolean => (actual[group] as Counter).count < (expected[group] as Counter).count;
  const readCounter = async (group: number): Promise<void> => {
    actual[group] = (await system.getCounter(service, group)) ?? EMPTY_COUNTER;
  };
  for (
    let behindGroups = createIndexRange(expected.length), idlePolls = 0;
    behindGroups.length > 0 && idlePolls < MAX_IDLE_POLLS;
  ) {
    await Promise.all(behindGroups.map(readCounter));
    const lastGroup = behindGroups.findLast(isBehind);
    while (lastGroup !== undefined && isBehind(lastGroup) && idlePolls < MAX_IDLE_POLLS) {
      const previousCount = actual[lastGroup]?.count;
      await system.sleep(POLL_INTERVAL_MS);
      await readCounter(lastGroup);
      idlePolls = actual[lastGroup]?.count === previousCount ? idlePolls + 1 : 0;
    }
    behindGroups = behindGroups.filter(isBehind);
  }
  deepStrictEqual(actual.map(toComparable), expected.map(toComparable));
}
