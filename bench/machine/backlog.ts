import { ok } from 'node:assert';
import pMap from 'p-map';
import type { BrokerApi } from '../../src/index.ts';
import type { BeginRequest } from '../../src/protocol/requests.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { addToCounter, type Counter, createOrderSource, EMPTY_COUNTER, type Order } from '../workloads/orders.ts';
import { type ParleyCase, setUpParley } from '../workloads/parley.ts';
import { createHandler, toGroupName } from '../workloads/services.ts';
import { createBacklogLoader, waitForCounters } from '../workloads/workloads.ts';
import { withEmbeddedHost } from './environment.ts';
import { measureParleySpeed } from './speed.ts';
import { getPercentile, measureDuration } from './timing.ts';

const benchmarkCase: ParleyCase = {
  workload: 'counter',
  interfaceName: 'library',
  batchSize: 100,
  bodySize: '260B',
  groupCount: 50,
  readerCount: 16,
};
const BEGINS_PER_TRANSACTION = 25;
const HOUR_SECONDS = 3600;

export interface BacklogResult {
  depth: number;
  filledPerSecond: number;
  drainedPerSecond: number;
  memory: { host: number; database: number };
}

/**
 * Fills one host's queue to each depth, and drains it. The first depth is quick, so its result is the median of five
 * runs.
 */
export function measureBacklogs(depths: number[]): Promise<BacklogResult[]> {
  return withEmbeddedHost(benchmarkCase.interfaceName, async (environment) => {
    const system = await setUpParley(environment, benchmarkCase);
    const { expected, fill } = createBacklogLoader(system, benchmarkCase);
    async function fillAndDrain(depth: number): Promise<{ fillSeconds: number; drainSeconds: number }> {
      const filled = await measureDuration(() => fill(depth));
      const stop = await system.startReaders();
      const drained = await measureDuration(() => waitForCounters(system, 'Shop', expected)).finally(stop);
      return { fillSeconds: filled.seconds, drainSeconds: drained.seconds };
    }

    await fillAndDrain(3 * (depths[0] as number));
    const sequentially = { concurrency: 1 };
    const measureDepth = async (depth: number, index: number): Promise<BacklogResult> => {
      const cycles = await pMap(createIndexRange(index === 0 ? 5 : 1), () => fillAndDrain(depth), sequentially);
      const getRate = (phase: 'fillSeconds' | 'drainSeconds'): number =>
        depth /
        getPercentile(
          cycles.map((durations) => durations[phase]),
          0.5,
        );
      return {
        depth,
        filledPerSecond: getRate('fillSeconds'),
        drainedPerSecond: getRate('drainSeconds'),
        memory: await environment.host.getPeakMegabytes(),
      };
    };
    return pMap(depths, measureDepth, sequentially);
  });
}

/** Begins a conversation with `Shop` for each order. */
async function beginConversations(
  api: BrokerApi,
  orders: Order[],
  getOptions: (index: number) => Partial<BeginRequest>,
): Promise<void> {
  const buildBeginAction = (order: Order, index: number) => ({
    begin: { to: 'Shop', messages: [{ body: JSON.stringify(order) }], ...getOptions(index) },
  });
  const beginChunk = (chunk: number): Promise<unknown> => {
    const firstIndex = chunk * BEGINS_PER_TRANSACTION;
    const actions = orders
      .slice(firstIndex, firstIndex + BEGINS_PER_TRANSACTION)
      .map((order, index) => buildBeginAction(order, firstIndex + index));
    return api.transact('Till', { actions });
  };
  await pMap(createIndexRange(Math.ceil(orders.length / BEGINS_PER_TRANSACTION)), beginChunk, { concurrency: 8 });
}

export type Interference = 'none' | 'blocked conversations' | 'locked groups';

/**
 * The counter workload while `count` conversations in its groups are deferred for an hour, or `count` other groups are
 * locked.
 */
export function measureSpeedWithInterference(
  interference: Interference,
  count: number,
  seconds: number,
): ReturnType<typeof measureParleySpeed> {
  const blocksConversations = interference === 'blocked conversations';
  const getGroup = (index: number): string =>
    blocksConversations ? toGroupName(index % benchmarkCase.groupCount) : `held-${index}`;
  return measureParleySpeed({ ...benchmarkCase, batchSize: 10 }, seconds, async ({ observer: { api } }) => {
    if (interference === 'none') return;
    await beginConversations(api, createOrderSource(benchmarkCase.bodySize)(count), (index) => ({
      targetGroup: getGroup(index),
    }));
    const holdGroups = async (offset: number): Promise<void> => {
      for (let index = offset; index < count; index += benchmarkCase.groupCount) {
        const batch = await api.receive('Shop', { group: getGroup(index), lockFor: HOUR_SECONDS, wait: 20 });
        ok(batch, `No batch was received from ${getGroup(index)}.`);
        if (blocksConversations) await api.rollback('Shop', { lock: batch.lock, retryAfter: HOUR_SECONDS });
      }
    };
    await Promise.all(createIndexRange(benchmarkCase.groupCount).map(holdGroups));
  });
}

/** Each conversation is one message, sent with `end`. */
export function measureFireAndForget(
  count: number,
): Promise<{ perSecond: number; openAfterRead: number; openAfterSend: number }> {
  return withEmbeddedHost('library', async (environment) => {
    const system = await setUpParley(environment, { ...benchmarkCase, groupCount: 0 });
    const orders = createOrderSource(benchmarkCase.bodySize)(count);
    const getGroup = (index: number): number => Math.floor(index / BEGINS_PER_TRANSACTION) % benchmarkCase.groupCount;
    const getExpectedCounter = (group: number): Counter =>
      orders.filter((_, index) => getGroup(index) === group).reduce(addToCounter, EMPTY_COUNTER);
    const sending = await measureDuration(() =>
      beginConversations(environment.observer.api, orders, (index) => ({
        targetGroup: toGroupName(getGroup(index)),
        end: true,
      })),
    );
    const openAfterSend = await environment.host.countOpenRecords();
    const reading = await measureDuration(() =>
      createHandler('Shop').drain(environment.observer, { concurrency: benchmarkCase.readerCount }),
    );
    await waitForCounters(
      { ...system, isOrdered: false },
      'Shop',
      createIndexRange(benchmarkCase.groupCount).map(getExpectedCounter),
    );
    return {
      perSecond: count / (sending.seconds + reading.seconds),
      openAfterSend,
      openAfterRead: await environment.host.countOpenRecords(),
    };
  });
}
