import { parseGroupName } from '../core/records/keys.ts';
import type { ReaderStart } from '../ports/invoker.ts';
import type { BrokerOptions } from '../ports/ports.ts';
import type { ScheduledEvent } from '../ports/scheduler.ts';
import type { ActivationMarker } from '../ports/stream.ts';
import type { AdminApi } from '../protocol/admin-api.ts';
import type { BrokerApi } from '../protocol/broker-api.ts';
import type { PeerApi } from '../protocol/peer-api.ts';
import { checkQueue, getNextOpeningTime } from './activation/activation.ts';
import { pullDispatcher } from './activation/pull-dispatcher.ts';
import { createPushDispatcher } from './activation/push-dispatcher.ts';
import { runReader } from './activation/reader.ts';
import { createAdminApi } from './admin/admin.ts';
import { freeReaderSlots } from './admin/controls.ts';
import { deliveryHooks } from './hooks/hooks.ts';
import { createBrokerApi } from './operations/api.ts';
import { withErrorReporting } from './operations/errors.ts';
import { checkRecovery } from './recovery/probe.ts';
import { maintainPeers } from './routing/maintenance.ts';
import { createPeerApi } from './routing/peer-api.ts';
import { peerDispatcher } from './routing/peer-dispatcher.ts';
import { pollPeersContinuously } from './routing/poll.ts';
import { type BrokerRuntime, createRuntime } from './runtime/runtime.ts';
import { processDueRecord } from './scheduler/due-records.ts';
import { getNextRecordDueTime, recoverRecentGroups, runSweep } from './scheduler/sweep.ts';

export interface Broker {
  api: BrokerApi;
  admin: AdminApi;
  peerApi: PeerApi;
  /** For a long-lived host: continuously polls each peer that has `collect`, until `signal` aborts. */
  pollPeers(signal: AbortSignal): Promise<void>;
  /** The stream's handler: starts readers for groups that became ready. */
  activateQueues(markers: ActivationMarker[]): Promise<void>;
  /** The dispatcher: runs one reader until its queue is empty, `deadline` (epoch ms) nears or `signal` aborts. */
  runReader(start: ReaderStart, deadline: number, signal?: AbortSignal): Promise<void>;
  /** The scheduler's handler for an event that was passed to `Ports.scheduleEvent`. */
  handleScheduledEvent(event: ScheduledEvent): Promise<void>;
  /** To be called once a minute: recovers the work that a crash or a lost event left undone. */
  runSweep(): Promise<void>;
  /** The earliest time after now at which a record or a schedule is due, so that a fake clock can advance to it. */
  getNextDueTime(): Promise<number | undefined>;
  /** For a host whose earlier processes have all exited: frees their slots, and marks the groups of their sends ready. */
  recoverAfterRestart(): Promise<void>;
}

export function createBroker(options: BrokerOptions): Broker {
  const runtime = createRuntime(options, deliveryHooks);
  const api = createBrokerApi(runtime);
  const dispatchers = { push: createPushDispatcher(api), pull: pullDispatcher, peer: peerDispatcher };

  return {
    api: withErrorReporting(runtime, api),
    admin: withErrorReporting(runtime, createAdminApi(runtime)),
    peerApi: withErrorReporting(runtime, createPeerApi(runtime)),
    pollPeers: (signal) => pollPeersContinuously(runtime, signal),
    async activateQueues(markers) {
      const markersByQueue = Map.groupBy(markers, ({ queue }) => queue);
      const toGroup = ({ key }: ActivationMarker): string => parseGroupName(key).group;
      await Promise.all(
        Array.from(markersByQueue, ([queue, queueMarkers]) => checkQueue(runtime, queue, queueMarkers.map(toGroup))),
      );
    },
    runReader: (start, deadline, signal) => runReader(runtime, dispatchers, start, deadline, signal),
    handleScheduledEvent: (event) => handleScheduledEvent(runtime, event),
    runSweep: () => runSweep(runtime),
    async getNextDueTime() {
      const queues = await runtime.catalog.listDispatchedQueues();
      const openingTimes = queues.map((queue) => getNextOpeningTime(runtime, queue));
      const nextTime = Math.min(...(await Promise.all([getNextRecordDueTime(runtime), ...openingTimes])));
      return nextTime === Infinity ? undefined : nextTime;
    },
    async recoverAfterRestart() {
      await recoverRecentGroups(runtime);
      const queues = await runtime.catalog.listDispatchedQueues();
      await Promise.all(queues.map((queue) => freeReaderSlots(runtime, queue)));
    },
  };
}

function handleScheduledEvent(runtime: BrokerRuntime, event: ScheduledEvent): Promise<void> {
  if ('peer' in event) return maintainPeers(runtime, event.peer);
  if ('recovery' in event) return checkRecovery(runtime, event.recovery);
  if ('queue' in event) return checkQueue(runtime, event.queue);
  if ('record' in event) return processDueRecord(runtime, event.record);
  return Promise.reject(new TypeError(`Unknown scheduled event: ${JSON.stringify(event satisfies never)}.`));
}
