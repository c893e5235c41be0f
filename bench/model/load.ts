import { setMaxListeners } from 'node:events';
import { createIndexRange } from '../../test-support/ranges.ts';
import { getPercentile } from '../machine/timing.ts';
import { addToCounter, createOrderSource, EMPTY_COUNTER, type Order } from '../workloads/orders.ts';
import { type InterfaceName, type ParleyCase, setUpParley } from '../workloads/parley.ts';
import { createHandler, toGroupName } from '../workloads/services.ts';
import { waitForCounters } from '../workloads/workloads.ts';
import { ModelledDeployment } from './deployment.ts';

/** Longer than a process caches the catalog. */
const CATALOG_CACHE_MS = 6000;

export interface Load {
  perSecond: number;
  /** The fraction of write units spent on rejected writes. */
  wastedFraction: number;
  /** The table or index partition key that consumed the most units, and its units per second. */
  hottest: Record<'writeUnits' | 'readUnits', { key: string; perSecond: number }>;
}

/** Measures the load over `seconds`. Call it once the traffic has warmed up. */
async function measureLoad(aws: ModelledDeployment, seconds: number, getHandledCount: () => number): Promise<Load> {
  const unitsByKey = { writeUnits: new Map<string, number>(), readUnits: new Map<string, number>() };
  aws.meter.takeLedger();
  aws.meter.onPartitionUsage = (key, counter, units) =>
    unitsByKey[counter].set(key, (unitsByKey[counter].get(key) ?? 0) + units);
  const initialCount = getHandledCount();
  await aws.sleep(seconds * 1000);
  aws.meter.onPartitionUsage = undefined;
  const { wastedUnits, writeUnits } = aws.meter.takeLedger().getTotal();
  const findHottestKey = (byKey: Map<string, number>): Load['hottest']['readUnits'] => {
    const [key, units] = [...byKey].reduce(
      (hottestEntry, entry) => (entry[1] > hottestEntry[1] ? entry : hottestEntry),
      ['', 0],
    );
    return { key, perSecond: units / seconds };
  };
  const hottest = {
    writeUnits: findHottestKey(unitsByKey.writeUnits),
    readUnits: findHottestKey(unitsByKey.readUnits),
  };
  return { perSecond: (getHandledCount() - initialCount) / seconds, wastedFraction: wastedUnits / writeUnits, hottest };
}

/**
 * Senders send single requests at random intervals, `offeredPerSecond` in total, to one pushed group. Each reads its
 * own replies.
 */
export function measureFanIn(
  interfaceName: InterfaceName,
  senderCount: number,
  offeredPerSecond: number,
  seconds: number,
) {
  const aws = new ModelledDeployment();
  const benchmarkCase: ParleyCase = {
    workload: 'ping-pong',
    interfaceName,
    batchSize: 1,
    bodySize: '260B',
    groupCount: senderCount,
    readerCount: 1,
  };
  return aws.run(async (): Promise<Load & { p50: number; p99: number }> => {
    const environment = aws.createEnvironment(interfaceName);
    const system = await setUpParley(environment, benchmarkCase, () => toGroupName(0));
    await environment.activate('Shop', { max: 100, maxReaders: 1 });
    await aws.sleep(CATALOG_CACHE_MS);
    const intervalMs = (1000 * senderCount) / offeredPerSecond;
    const takeOrders = createOrderSource('260B');
    const sent: Order[][] = createIndexRange(senderCount).map(() => []);
    const roundTripsMs: number[] = [];
    const abortController = new AbortController();
    setMaxListeners(0, abortController.signal);
    let isSending = true;

    async function runSender(group: number): Promise<void> {
      const sentAt: number[] = [];
      const onReply = (): unknown => roundTripsMs.push(aws.now() - (sentAt.shift() as number));
      createHandler('Till', onReply).work(environment.connect('reader'), {
        group: toGroupName(group),
        signal: abortController.signal,
      });
      for (
        let dueAt = aws.now() + intervalMs * aws.random.next();
        ;
        dueAt += intervalMs * aws.random.uniform(0.5, 1.5)
      ) {
        await aws.sleep(dueAt - aws.now());
        if (!isSending) return;
        const order = { ...(takeOrders(1)[0] as Order), hops: 1 };
        sent[group]?.push(order);
        sentAt.push(aws.now());
        await system.send(group, [order]);
      }
    }
    const sendersDone = Promise.all(createIndexRange(senderCount).map(runSender));
    // Lets the backlog from the reader's startup drain, so that it does not count toward the measured rate.
    await aws.sleep(5000);
    const load = await measureLoad(aws, seconds, () => roundTripsMs.length);
    isSending = false;
    await sendersDone;
    const counters = sent.map((orders) => orders.reduce(addToCounter, EMPTY_COUNTER));
    await waitForCounters(system, 'Till', counters);
    await waitForCounters({ ...system, isOrdered: false }, 'Shop', [sent.flat().reduce(addToCounter, EMPTY_COUNTER)]);
    abortController.abort();
    return { ...load, p50: getPercentile(roundTripsMs, 0.5), p99: getPercentile(roundTripsMs, 0.99) };
  });
}

/** The counter workload over four groups per pushed reader. Direct senders keep two batches queued in every group. */
export function measureManyGroups(readerCount: number, batchSize: number, seconds: number): Promise<Load> {
  const aws = new ModelledDeployment();
  const benchmarkCase: ParleyCase = {
    workload: 'counter',
    interfaceName: 'direct',
    batchSize,
    bodySize: '260B',
    groupCount: 4 * readerCount,
    readerCount,
  };
  return aws.run(async () => {
    const system = await setUpParley(aws.createEnvironment('direct'), benchmarkCase);
    const handled = new Map<string, number>();
    const countingHandler = createHandler('Shop', (_, group) => handled.set(group, (handled.get(group) ?? 0) + 1));
    await aws.activate('Shop', countingHandler, { max: batchSize, maxReaders: readerCount });
    await aws.sleep(CATALOG_CACHE_MS);
    const takeOrders = createOrderSource('260B');
    let isSending = true;

    const sendersDone = createIndexRange(benchmarkCase.groupCount).map(async (group) => {
      let counter = EMPTY_COUNTER;
      while (isSending) {
        if (counter.count - (handled.get(toGroupName(group)) ?? 0) >= 2 * batchSize) await aws.sleep(25);
        else {
          const orders = takeOrders(batchSize);
          counter = orders.reduce(addToCounter, counter);
          await system.send(group, orders);
        }
      }
      return counter;
    });
    await aws.sleep(1500);
    const load = await measureLoad(aws, seconds, () => [...handled.values()].reduce((sum, count) => sum + count, 0));
    isSending = false;
    await waitForCounters(system, 'Shop', await Promise.all(sendersDone));
    return load;
  });
}
