import type { PeerApi } from '../protocol/peer-api.ts';
import type { BrokerEvent } from './events.ts';
import type { Invoker } from './invoker.ts';
import type { PeerAddress } from './peer-transport.ts';
import type { ScheduledEvent } from './scheduler.ts';
import type { BlobStore, RecordStore } from './store.ts';

/** Everything that differs between AWS, the embedded host and the simulation. */
export interface Ports {
  store: RecordStore;
  blobs: BlobStore;
  /** Without `startsReaders`, only `activateQueues`, `handleScheduledEvent`, `runSweep` and `runReader` use it. */
  invoker: Invoker;
  /**
   * Schedules `broker.handleScheduledEvent(event)` for `time` (epoch ms), which may be in the past and is at most 15
   * minutes ahead.
   */
  scheduleEvent(time: number, event: ScheduledEvent): Promise<void>;
  /** If omitted, nothing is transmitted to peers, and a routed message's status is what the peer last reported. */
  createPeerClient?(address: PeerAddress): PeerApi;
  /** Epoch ms. Tests may stop it or move it forward. */
  now(): number;
  /**
   * Delays retries and polls, so it must resolve even if tests stop `now`. Resolves early on abort. Default: real time.
   */
  sleep?(ms: number, signal?: AbortSignal): Promise<void>;
  /** In [0, 1). Provided only by the simulation, where ids and jitter come from a seed. */
  random?(): number;
  report?(event: BrokerEvent): void;
}

export interface BrokerOptions extends Ports {
  /** The name of this broker in its peers' catalogs. Required in order to call them. */
  name?: string;
  /** Run transactions on cached records. This saves reads if one process does most of the writes to those records. */
  reuseRecords?: boolean;
  /** A send to an idle group of a push queue starts the reader itself, without waiting for the stream. */
  startsReaders?: boolean;
  /** The store serves one call at a time at no cost, as the embedded database does, so calls are batched maximally. */
  serialStore?: boolean;
  /** How long a closed conversation's status is kept. Default: 30 days. */
  keepStatusMs?: number;
  /** How long an activated reader waits on an empty queue; with `startsReaders`, only after 2 batches. Default: 1 s. */
  lingerMs?: number;
}
