import { timing } from '../../core/timing.ts';
import type { BrokerEvent } from '../../ports/events.ts';
import type { BrokerOptions, Ports } from '../../ports/ports.ts';
import { getErrorMessage, isProblem } from '../../protocol/errors.ts';
import { guardCallback } from '../../util/callbacks.ts';
import { KeyedMutex } from '../../util/keyed-mutex.ts';
import { sleep } from '../../util/sleep.ts';
import { createBatchingStore } from '../transaction/batching-store.ts';
import type { ExecutorRuntime, TransactionHooks } from '../transaction/execute.ts';
import { withBlobRetries, withStoreRetries } from '../transaction/retry.ts';
import { TransactionWriter } from '../transaction/writer.ts';
import { type BrokerCaches, createCaches } from './caches.ts';
import { CatalogCache } from './catalog-cache.ts';
import { createIdGenerator, createOrderKeyGenerator } from './ids.ts';
import { ReadyGroups } from './ready-groups.ts';
import { Waiters } from './waiters.ts';
import { Watchers } from './watchers.ts';

const DEFAULT_LINGER_MS = 1000;

/** The ports with their defaults. `store` and `blobs` retry their idempotent calls, and `report` never throws. */
export type RuntimePorts = Required<Omit<Ports, 'createPeerClient'>> & Pick<Ports, 'createPeerClient'>;

/** The options that are not ports, with their defaults. */
export type BrokerConfig = Required<Omit<BrokerOptions, keyof Ports | 'name'>> & Pick<BrokerOptions, 'name'>;

/** The dependencies and in-memory state of one broker process. Correctness depends on none of that state. */
export interface BrokerRuntime extends ExecutorRuntime {
  ports: RuntimePorts;
  config: BrokerConfig;
  caches: BrokerCaches;
  catalog: CatalogCache;
  /** Serializes this process's writers of one record, which would otherwise conflict. */
  mutex: KeyedMutex;
  readyGroups: ReadyGroups;
  waiters: Waiters;
  watchers: Watchers;
  /** `isContinuous` is set once this process polls its peers in a loop, so that its sweeps need not poll them. */
  peerPolling: { isContinuous: boolean };
}

export function createRuntime(options: BrokerOptions, hooks: TransactionHooks<BrokerRuntime>): BrokerRuntime {
  const config = resolveConfig(options);
  const ports = resolvePorts(options, config);
  const storage = { ports, config, caches: createCaches(), newId: createIdGenerator(options.random) };
  return {
    ...storage,
    hooks,
    nextOrderKey: createOrderKeyGenerator(ports.now),
    catalog: new CatalogCache(storage),
    writer: new TransactionWriter(storage, options.store),
    mutex: new KeyedMutex(),
    readyGroups: new ReadyGroups(ports),
    waiters: new Waiters(ports.sleep),
    watchers: new Watchers(),
    peerPolling: { isContinuous: false },
  };
}

function resolveConfig(options: BrokerOptions): BrokerConfig {
  return {
    name: options.name,
    reuseRecords: options.reuseRecords ?? false,
    serialStore: options.serialStore ?? false,
    startsReaders: options.startsReaders ?? false,
    keepStatusMs: options.keepStatusMs ?? timing.keepStatusMs,
    lingerMs: options.lingerMs ?? DEFAULT_LINGER_MS,
  };
}

function resolvePorts(ports: Ports, { serialStore }: BrokerConfig): RuntimePorts {
  const { invoker, scheduleEvent, createPeerClient, now } = ports;
  const retryTiming = { sleep: ports.sleep ?? sleep, random: ports.random ?? Math.random };
  return {
    ...retryTiming,
    store: createBatchingStore(withStoreRetries(ports.store, retryTiming), serialStore),
    blobs: withBlobRetries(ports.blobs, retryTiming),
    report: guardCallback('report', ports.report ?? ((_: BrokerEvent): void => {})),
    invoker,
    scheduleEvent,
    createPeerClient,
    now,
  };
}

/** Runs a task that the sweep would repeat. Its failure is reported, and does not fail the call that caused it. */
export async function runBestEffort(
  runtime: BrokerRuntime,
  during: string,
  task: () => Promise<unknown>,
): Promise<void> {
  try {
    await task();
  } catch (error) {
    // The sweep cannot fix a permanent storage error, so that is not reported as deferred.
    const event = isProblem(error, 'storage_failed') ? 'error' : 'deferred';
    runtime.ports.report({ event, during, error: getErrorMessage(error) });
  }
}
