import type { BrokerApi } from '../../../protocol/broker-api.ts';
import type { PeerApi } from '../../../protocol/peer-api.ts';
import { combineSignals } from '../../../util/signals.ts';

/**
 * Ends every waiting `receive` and `peekNext` when `stopping` aborts, so that no long poll delays the host's shutdown.
 */
export function withAbortableReceives(stopping: AbortSignal, api: BrokerApi): BrokerApi {
  const receive: BrokerApi['receive'] = (queue, request, options) =>
    api.receive(queue, request, { signal: combineSignals(stopping, options?.signal) });
  const peekNext: BrokerApi['peekNext'] = (queue, request, options) =>
    api.peekNext(queue, request, { signal: combineSignals(stopping, options?.signal) });
  return { ...api, receive, peekNext };
}

/** Ends every peer's waiting `collect` when `stopping` aborts. */
export function withAbortablePeerPolls(stopping: AbortSignal, api: PeerApi): PeerApi {
  const collect: PeerApi['collect'] = (broker, request, options) =>
    api.collect(broker, request, { signal: combineSignals(stopping, options?.signal) });
  return { ...api, collect };
}
