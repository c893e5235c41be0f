import { setMaxListeners } from 'node:events';
import { drainQueue } from '../../src/consumer/drain.ts';
import type { Connection } from '../../src/index.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import type { Counter } from './orders.ts';
import { catalog, createHandler, handleBatchWithoutLibrary, ordering, shop, till, toGroupName } from './services.ts';
import type { BenchmarkCase, ServiceName, SystemUnderTest } from './workloads.ts';

/**
 * - `http`: the API with no library, and so with no idempotency keys.
 * - `library`: the library over HTTP, with workers.
 * - `direct`: the library with direct access to the tables, with workers.
 * - `push`: the library sends over HTTP, and the broker invokes the handlers.
 * - `embedded`: the application runs the host in its own process. It has no counterpart on AWS.
 */
export const interfaceNames = ['http', 'library', 'direct', 'push', 'embedded'] as const;
export type InterfaceName = (typeof interfaceNames)[number];

export interface ParleyCase extends BenchmarkCase {
  interfaceName: InterfaceName;
}

/** Where a broker runs: on this machine, or in the model of AWS. */
export interface BenchmarkEnvironment {
  /** For one sender or one reader. */
  connect(role: 'sender' | 'reader'): Connection;
  /** For setting up and checking, which are not part of the workload. */
  observer: Connection;
  activate(service: ServiceName, options: { max: number; maxReaders: number }): Promise<void>;
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export interface ParleySystem extends SystemUnderTest {
  /** Starts the readers, and returns a function that stops them. */
  startReaders(): Promise<() => Promise<void>>;
}

export const toHandle = (group: number): string => `talk-${group}`;

/** Applies the catalog, and begins a conversation from each of `Till`'s groups to one of `Shop`'s. */
export async function setUpParley(
  environment: BenchmarkEnvironment,
  benchmarkCase: ParleyCase,
  getTargetGroup = toGroupName,
): Promise<ParleySystem> {
  const { observer } = environment;
  await observer.admin.applyCatalog(catalog);
  for (const group of createIndexRange(benchmarkCase.groupCount)) {
    const names = { conversation: toHandle(group), group: toGroupName(group), targetGroup: getTargetGroup(group) };
    await observer.api.transact('Till', { actions: [{ begin: { to: shop.name, ...names } }] });
  }
  const senders = createIndexRange(benchmarkCase.groupCount).map((group): ((orders: object[]) => Promise<unknown>) => {
    const connection = environment.connect('sender');
    const conversation = toHandle(group);
    const libraryConversation = connection.as(till).reopen(conversation, ordering);
    if (benchmarkCase.interfaceName !== 'http')
      return (orders) => libraryConversation.sendAll(orders.map((body) => ({ type: 'Order', body }) as never));
    return (orders) => {
      const messages = orders.map((order) => ({ body: JSON.stringify(order) }));
      return connection.api.transact('Till', { actions: [{ send: { conversation, messages } }] });
    };
  });

  return {
    isOrdered: true,
    sleep: environment.sleep,
    send: async (group, orders) => senders[group]?.(orders),
    getCounter: async (service, group) => (await observer.queue(service).state(toGroupName(group))) as Counter | null,
    startReaders: () => startReaders(environment, benchmarkCase),
  };
}

async function startReaders(
  environment: BenchmarkEnvironment,
  { workload, interfaceName, batchSize: max, readerCount }: ParleyCase,
) {
  const services: ServiceName[] = workload === 'ping-pong' ? ['Shop', 'Till'] : ['Shop'];
  const abortController = new AbortController();
  const { signal } = abortController;
  setMaxListeners(0, signal);
  const startWorker = (service: ServiceName): Promise<unknown> => {
    const connection = environment.connect('reader');
    if (interfaceName !== 'http') return createHandler(service).work(connection, { max, signal }).done;
    const clock = { now: () => performance.now(), sleep: environment.sleep };
    const options = { max, wait: 20, forever: true, signal, lockFor: 60, clock, onError: console.error };
    return drainQueue(connection.api, service, handleBatchWithoutLibrary, options);
  };
  if (interfaceName === 'push')
    for (const service of services) await environment.activate(service, { max, maxReaders: readerCount });
  const workers =
    interfaceName === 'push'
      ? []
      : services.flatMap((service) => createIndexRange(readerCount).map(() => startWorker(service)));
  return async (): Promise<void> => {
    abortController.abort();
    await Promise.all(workers);
  };
}
