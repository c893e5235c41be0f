import { createHttpPeers } from '../../adapters/http-peer/peer-client.ts';
import { type Broker, createBroker } from '../../broker/broker.ts';
import type { BrokerEvent } from '../../ports/events.ts';
import type { BrokerOptions } from '../../ports/ports.ts';
import type { ScheduledEvent } from '../../ports/scheduler.ts';
import type { BlobStore, RecordStore } from '../../ports/store.ts';
import type { ActivationMarker } from '../../ports/stream.ts';
import type { BackgroundTasks } from './background-tasks.ts';
import type { Clock } from './clock.ts';
import type { TargetRegistry } from './handlers/target-registry.ts';
import { withChangeRecords } from './storage/change-records.ts';

const STREAM_BATCH_SIZE = 100;
const EVENT_CONCURRENCY = 16;
/** The timeout of the dispatcher's Lambda function. */
const READER_TIMEOUT_MS = 15 * 60_000;

export interface WiringOptions {
  name?: string;
  store: RecordStore;
  blobs: BlobStore;
  clock: Clock;
  background: BackgroundTasks;
  targets: TargetRegistry;
  report(event: BrokerEvent): void;
  /** Applied last to the options of the host's broker. It does not affect `Wiring.ports`. */
  wrapPorts?(ports: BrokerOptions): BrokerOptions;
}

export interface Wiring {
  broker: Broker;
  /** For direct clients in this process. */
  ports: BrokerOptions;
  /** Delivers change records to the broker, as the stream does on AWS. */
  notifyChanges(records: ActivationMarker[]): void;
  /** Starts a sweep, unless one is already waiting to start. */
  sweep(): void;
}

/** Creates the broker with in-process replacements for the stream, the delay queue and Lambda. */
export function wireBroker(options: WiringOptions): Wiring {
  const { blobs, clock, background, targets, report, wrapPorts = (ports) => ports } = options;
  const enqueueChange = background.createBatchQueue<ActivationMarker>('activate', STREAM_BATCH_SIZE, (records) =>
    broker.activateQueues(records),
  );
  const enqueueEvent = background.createBatchQueue<ScheduledEvent>('wake', EVENT_CONCURRENCY, async (events) => {
    const reportFailure = (error: unknown): void => report({ event: 'deferred', during: 'wake', error: String(error) });
    await Promise.all(events.map((event) => broker.handleScheduledEvent(event).catch(reportFailure)));
  });
  const enqueueSweep = background.createBatchQueue<null>('sweep', 1, () => broker.runSweep());
  const notifyChanges = (records: ActivationMarker[]): void => records.forEach(enqueueChange);

  const ports: BrokerOptions = {
    store: withChangeRecords(options.store, notifyChanges),
    blobs,
    invoker: {
      async startReader(start) {
        background.run('read', () => broker.runReader(start, clock.now() + READER_TIMEOUT_MS, background.stopping));
      },
      invokeTarget: (target, event, timeoutMs) => targets.invoke({ target, event, timeoutMs }),
      validateTarget: (target) => targets.validateTarget(target),
    },
    scheduleEvent: async (dueAt, event) => clock.scheduleAt(dueAt, () => enqueueEvent(event)),
    name: options.name,
    createPeerClient: createHttpPeers(),
    now: clock.now,
    report,
  };
  const broker = createBroker(wrapPorts({ ...ports, reuseRecords: true, serialStore: true }));
  return { broker, ports, notifyChanges, sweep: () => enqueueSweep(null) };
}
