import type { Catalog, Queue } from '../../catalog/catalog.ts';
import { isTransmissionQueue, toPeerName } from '../../protocol/transmission-queue.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import type { ProxyState } from '../records/routing-types.ts';

export type ProxyEndpoint = Endpoint & { remote: ProxyState };

/** The types of control messages: entries that only brokers read. */
export const CONTROL_TYPES = {
  /** The last entry of one direction. */
  close: 'parley.Close',
  /** The local endpoint's `lastReadSequence`, for a peer that cannot query it. */
  read: 'parley.Read',
  /** Delivered as `parley.Error`, although the sending endpoint has not ended. */
  rejected: 'parley.Rejected',
} as const;

export const isProxy = (endpoint: Endpoint): endpoint is ProxyEndpoint => endpoint.remote !== undefined;
/** Whether the opposite endpoint is a proxy. */
export const isRouted = (endpoint: Endpoint): boolean => isTransmissionQueue(endpoint.opposite.queue);

export function findTransmissionQueue(catalog: Catalog, name: string): Queue | undefined {
  if (!isTransmissionQueue(name) || !catalog.peers.has(toPeerName(name))) return undefined;
  return { name, targetGroups: 'none', maxAttempts: Infinity, onPoison: 'quarantine', shards: 2 };
}
